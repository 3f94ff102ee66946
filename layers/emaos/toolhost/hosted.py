"""What runs in the tools' own process: finding a project's function, and calling it."""

import os
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from emaos.base.deployment import own_deployment
from emaos.base.encoding import clip, nests_deeper, to_json
from emaos.base.environment import TRACE_VARIABLE, environment
from emaos.base.errors import UserError
from emaos.documents import Unreadable
from emaos.documents.files import tenant_blobs
from emaos.spec.format import MAX_RESULT_NESTING
from emaos.store.calls import CallRecord, CallRequest, Inspection, signature
from emaos.store.records import MESSAGE_LENGTH
from emaos.store.run_store import RunStore
from emaos.store.tenants import TenantStore
from emaos.toolhost import sending
from emaos.toolhost.context import ToolContext
from emaos.toolhost.declare import OutcomeUnknown, Partial, Suspend, ToolError
from emaos.toolhost.function import BadArguments, Function, Tool, explain
from emaos.toolhost.registry import Registry
from emaos.toolhost.secrets import redact

_loading = Lock()


@dataclass
class CallOutcome:
    kind: Literal["done", "suspended", "unusable", "refused", "unsent", "doubt"]
    """`refused` is the tool's word that nothing happened. Only `unsent` is as certain."""
    value: Any
    """The result, the state to resume with, or the error's text."""
    partial: str | None = None
    wake_in: int = 0
    error_type: str | None = None
    is_of_a_connection: bool = False
    read_from_context: list[str] | None = None


def set_up() -> None:
    deployment = own_deployment()
    deployment.forget_clients()  # Their connections are the parent's.
    sending.watch(deployment.session)


def inspect(tenant: str, run_id: str, request: CallRequest) -> Inspection | CallOutcome:
    store = RunStore(own_deployment(), tenant, run_id)
    tenant_blobs.set(store.blobs)
    try:
        tool = _tool(request.name)
        inspection = Inspection(traits=tool.traits)
        if not tool.traits.read_only or tool.traits.approval or request.approved_code:
            inspection.code = _registry_with(request.kind, request.name).code_of(request.name)
        if not tool.traits.read_only:
            validated = tool.validated(request.loaded(store.blobs))
            if validated is not None:
                inspection.signature = signature(request.name, validated, request.traits.resource)
    except BaseException as error:
        return _failure(error, "refused")
    return inspection


def invoke(tenant: str, run_id: str, record: CallRecord, trace: str) -> CallOutcome:
    os.environ[TRACE_VARIABLE] = trace
    store, watch = RunStore(own_deployment(), tenant, run_id), sending.SendMonitor()
    tenant_blobs.set(store.blobs)
    try:
        given = record.request.loaded(store.blobs)
        context = _context(store, record)
    except Exception as error:
        return _failure(error, "unsent")
    try:
        outcome = _returned(_call(record.request, given, context))
    except BaseException as error:
        has_acted = watch.has_sent or bool(record.resume_with)
        outcome = _failure(error, _kind_of(error, record.has_effects and has_acted))
    outcome.read_from_context = sorted(context._read)
    return outcome


def _context(store: RunStore, record: CallRecord) -> ToolContext:
    return ToolContext(
        idempotency_key=record.request.id,
        tenant=store.tenant,
        run_id=store.run_id,
        step_id=record.step,
        store=TenantStore(store.deployment, store.tenant),
        deployment=store.deployment,
        state=store.blobs.load(record.resume_with),
        _caller=record.caller,
        _input=record.input,
    )


def _call(request: CallRequest, given: Any, context: ToolContext) -> Any:
    registry = _registry_with(request.kind, request.name)
    if request.kind == "class":
        try:
            registry.classes[request.name].model_validate(given)
        except ValidationError as invalid:
            return explain(invalid)
        return []
    if request.kind == "check" and request.name in registry.checks:
        return Function(request.name, registry.checks[request.name]).call(given, context)
    return _tool(request.name).call(given, context)


def _tool(name: str) -> Tool:
    if tool := _registry_with("tool", name).tool(name):
        return tool
    raise BadArguments(f"'{name}' is not in the deployed project; deploy it, then resume")


def _registry_with(kind: str, name: str) -> Registry:
    with _loading:
        registry = _registry(with_builtins=False)  # They would slow every cold start.
        return registry if registry.has(kind, name) else _registry(with_builtins=True)


@cache
def _registry(*, with_builtins: bool) -> Registry:
    return Registry(environment().project_dir, with_builtins=with_builtins)


def _returned(value: Any) -> CallOutcome:
    outcome = CallOutcome("done", value)
    try:
        if isinstance(value, Suspend):
            outcome = CallOutcome("suspended", value.state, wake_in=max(1, int(value.seconds)))
        elif isinstance(value, Partial):
            reason = clip(redact(str(value.reason)) or "incomplete", MESSAGE_LENGTH)
            outcome = CallOutcome("done", value.value, partial=reason)
        outcome.value = to_jsonable_python(outcome.value)
        if nests_deeper(outcome.value, MAX_RESULT_NESTING):
            raise ValueError(f"it nests over {MAX_RESULT_NESTING} levels deep")
        to_json(outcome.value)
    except Exception as problem:
        return CallOutcome("unusable", redact(f"its result cannot be kept as JSON: {problem}"))
    outcome.value = redact(outcome.value)
    return outcome


def _kind_of(error: BaseException, may_have_acted: bool) -> Literal["refused", "unsent", "doubt"]:
    if isinstance(error, ToolError):
        return "refused"
    if isinstance(error, sending.NotSent):
        return "unsent"
    if may_have_acted or isinstance(error, OutcomeUnknown):
        return "doubt"
    if isinstance(error, Unreadable | UserError):
        return "refused"
    return "unsent" if sending.never_connected(error) else "doubt"


def _failure(error: BaseException, kind: Literal["refused", "unsent", "doubt"]) -> CallOutcome:
    is_plain = isinstance(error, ToolError | OutcomeUnknown | Unreadable | UserError)
    name = type(error).__name__
    text = redact(str(error) if is_plain else f"{name}: {error}")
    is_broken = kind != "refused" and sending.is_of_a_connection(error)
    return CallOutcome(kind, text, error_type=name, is_of_a_connection=is_broken)
