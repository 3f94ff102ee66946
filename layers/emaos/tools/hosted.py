"""What runs in the tools' own process: finding a project's function, and calling it."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from emaos.deployment import own_deployment
from emaos.documents import Unreadable
from emaos.encoding import clip, nests_deeper, to_json
from emaos.errors import UserError
from emaos.files import tenant_blobs
from emaos.store.records import MESSAGE_LENGTH
from emaos.store.run_store import RunStore
from emaos.tools import arguments, sending
from emaos.tools.calls import CallRecord, Inspection, Order, signature
from emaos.tools.context import TenantStore, ToolContext
from emaos.tools.declare import OutcomeUnknown, Partial, Suspend, ToolError
from emaos.tools.function import BadArguments, Function, Tool, explain
from emaos.tools.registry import Registry
from emaos.tools.secrets import redact
from emaos.tracing.xray import TRACE_VARIABLE
from emaos.workflow.format import MAX_RESULT_NESTING

_loading = Lock()


@dataclass
class Outcome:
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


def inspect(tenant: str, run_id: str, order: Order) -> Inspection | Outcome:
    store = RunStore(own_deployment(), tenant, run_id)
    tenant_blobs.set(store.blobs)
    try:
        tool = _tool(order.name)
        inspection = Inspection(traits=tool.traits)
        if not tool.traits.read_only or tool.traits.approval or order.approved_code:
            inspection.code = _registry_with(order.kind, order.name).code_of(order.name)
        if not tool.traits.read_only:
            validated = tool.validated(arguments.loaded(store.blobs, order))
            if validated is not None:
                inspection.signature = signature(order.name, validated, order.traits.resource)
    except BaseException as error:
        return _failure(error, "refused")
    return inspection


def invoke(tenant: str, run_id: str, record: CallRecord, trace: str) -> Outcome:
    os.environ[TRACE_VARIABLE] = trace
    store, watch = RunStore(own_deployment(), tenant, run_id), sending.Watch()
    tenant_blobs.set(store.blobs)
    try:
        given = arguments.loaded(store.blobs, record.order)
        context = _context(store, record)
    except Exception as error:
        return _failure(error, "unsent")
    try:
        outcome = _returned(_call(record.order, given, context))
    except BaseException as error:
        has_acted = watch.has_sent or bool(record.resume_with)
        outcome = _failure(error, _kind_of(error, record.has_effects and has_acted))
    outcome.read_from_context = sorted(context._read)
    return outcome


def _context(store: RunStore, record: CallRecord) -> ToolContext:
    return ToolContext(
        idempotency_key=record.order.id,
        tenant=store.tenant,
        run_id=store.run_id,
        step_id=record.step,
        store=TenantStore(store.calls, store.tenant),
        deployment=store.deployment,
        state=store.blobs.load(record.resume_with),
        _caller=record.caller,
        _input=record.input,
    )


def _call(order: Order, given: Any, context: ToolContext) -> Any:
    registry = _registry_with(order.kind, order.name)
    if order.kind == "class":
        try:
            registry.classes[order.name].model_validate(given)
        except ValidationError as invalid:
            return explain(invalid)
        return []
    if order.kind == "check" and order.name in registry.checks:
        return Function(order.name, registry.checks[order.name]).call(given, context)
    return _tool(order.name).call(given, context)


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
    root = Path(os.environ.get("EMAOS_PROJECT_DIR", "/opt/python/emaos_project"))
    return Registry(root, with_builtins=with_builtins)


def _returned(value: Any) -> Outcome:
    outcome = Outcome("done", value)
    try:
        if isinstance(value, Suspend):
            outcome = Outcome("suspended", value.state, wake_in=max(1, int(value.seconds)))
        elif isinstance(value, Partial):
            reason = clip(redact(str(value.reason)) or "incomplete", MESSAGE_LENGTH)
            outcome = Outcome("done", value.value, partial=reason)
        outcome.value = to_jsonable_python(outcome.value)
        if nests_deeper(outcome.value, MAX_RESULT_NESTING):
            raise ValueError(f"it nests over {MAX_RESULT_NESTING} levels deep")
        to_json(outcome.value)
    except Exception as problem:
        return Outcome("unusable", redact(f"its result cannot be kept as JSON: {problem}"))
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


def _failure(error: BaseException, kind: Literal["refused", "unsent", "doubt"]) -> Outcome:
    is_plain = isinstance(error, ToolError | OutcomeUnknown | Unreadable | UserError)
    name = type(error).__name__
    return Outcome(
        kind,
        redact(str(error) if is_plain else f"{name}: {error}"),
        error_type=name,
        is_of_a_connection=kind != "refused" and sending.is_of_a_connection(error),
    )
