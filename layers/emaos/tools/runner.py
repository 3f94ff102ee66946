"""Carries out ordered calls. This alone runs a project's code, under a role of its own."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import wait
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from emaos.deployment import Deployment
from emaos.documents import Unreadable
from emaos.encoding import clip
from emaos.engine.ticket import Ticket
from emaos.errors import UserError
from emaos.files import tenant_blobs
from emaos.store.leases import Lease
from emaos.store.records import MESSAGE_LENGTH
from emaos.store.run_store import RunStore, Superseded
from emaos.threads import in_background
from emaos.tools.breaker import Breaker
from emaos.tools.calls import CallRecord, Order, call_key
from emaos.tools.context import TenantStore, ToolContext
from emaos.tools.declare import OutcomeUnknown, Partial, Suspend, ToolError
from emaos.tools.door import TRIES
from emaos.tools.function import Function, explain
from emaos.tools.registry import Registry
from emaos.tools.secrets import redact
from emaos.tracing import xray

_loading = Lock()


@cache
def _registry(*, with_builtins: bool) -> Registry:
    root = Path(os.environ.get("EMAOS_PROJECT_DIR", "/opt/python/emaos_project"))
    return Registry(root, with_builtins=with_builtins)


def run_calls(deployment: Deployment, ticket: Ticket) -> Ticket:
    store = RunStore(deployment, ticket.tenant, ticket.run_id)
    tenant_blobs.set(store.blobs)
    rows = store.calls.get_many(store.pk, map(call_key, ticket.calls)).values()
    lease = Lease(store, ticket.path, ticket.generation, ticket.alive_until)
    with lease.kept():
        runs = [
            in_background(partial(_run, store, CallRecord.from_row(row), ticket.deadline))
            for row in rows
        ]
        for run in runs:
            if (error := run.exception()) and not isinstance(error, Superseded):
                raise error
    return ticket.model_copy(update={"next": ticket.then, "calls": [], "alive_until": lease.until})


def _run(store: RunStore, record: CallRecord, deadline: float) -> None:
    order = record.order
    if record.state == "started" and not (order.traits.repeatable and record.tries < TRIES):
        _note_error(store, record, OutcomeUnknown("its worker died during the call"))
    elif record.state in ("ordered", "started", "suspended") and time.time() < deadline:
        breaker = Breaker(store, order.name) if order.by_agent else None
        if breaker and record.state != "suspended" and not breaker.lets_through():
            _note_error(store, record, ToolError(breaker.explanation))
            record.code = "circuit_open"
        else:
            _attempt(store, record, breaker, deadline)
    else:
        return
    store.save(record)


def _attempt(store: RunStore, record: CallRecord, breaker: Breaker | None, deadline: float) -> None:
    order = record.order
    context = ToolContext(
        idempotency_key=order.id,
        tenant=store.tenant,
        run_id=store.run_id,
        step_id=record.step,
        caller=record.caller,
        store=TenantStore(store.calls, store.tenant),
        deployment=store.deployment,
        state=store.blobs.load(record.resume_with),
        _input=record.input,
    )
    arguments = store.blobs.load(order.arguments)
    record.tries += record.state != "suspended"
    record.state, record.code, record.wake_in = "started", "tool_error", 0
    store.save(record)  # From here on, the call may have happened.

    started = time.time()
    record.started = record.started or started
    allowed = max(0, min(order.traits.timeout, deadline - started))
    traced = xray.span(f"execute_tool {order.name}", tool=order.name)(_invoke)
    call = in_background(partial(traced, order, arguments, context))
    wait([call], timeout=allowed)
    record.seconds = round(record.seconds + time.time() - started, 3)
    error = call.exception() if call.done() else TimeoutError(f"no result within {allowed:.3g} s")
    if not error:
        try:
            _note_result(store, record, call.result())
        except (ValueError, TypeError) as problem:
            error = ToolError(f"the call was made, but its result is not JSON: {problem}")
    if error:
        _note_error(store, record, error)
    if breaker and not isinstance(error, ToolError):
        breaker.note(failed=bool(error))


def _invoke(order: Order, arguments: Any, context: ToolContext) -> Any:
    with _loading:
        registry = _registry(with_builtins=False)  # They would slow every cold start.
        if not registry.has(order.kind, order.name):
            registry = _registry(with_builtins=True)
    if order.kind == "class":
        try:
            registry.classes[order.name].model_validate(arguments)
        except ValidationError as invalid:
            return explain(invalid)
        return []
    if order.kind == "check" and order.name in registry.checks:
        return Function(order.name, registry.checks[order.name]).call(arguments, context)
    tool = registry.tool(order.name)
    if tool is None:
        raise ToolError(f"'{order.name}' is not in the deployed project; deploy it, then resume")
    return tool(arguments, context)


def _note_result(store: RunStore, record: CallRecord, value: Any) -> None:
    def stored(value: Any) -> Any:
        return store.blobs.save(redact(to_jsonable_python(value)))

    if isinstance(value, Suspend):
        record.resume_with, record.wake_in = stored(value.state), max(1, int(value.seconds))
        record.state = "suspended"
        return
    if isinstance(value, Partial):
        value, record.partial = (
            value.value,
            clip(redact(str(value.reason)) or "incomplete", MESSAGE_LENGTH),
        )
    record.result, record.state, record.error = stored(value), "done", None


def _note_error(store: RunStore, record: CallRecord, error: BaseException) -> None:
    is_deliberate = isinstance(error, ToolError | Unreadable | UserError)
    is_plain = is_deliberate or isinstance(error, OutcomeUnknown)
    text = redact(str(error) if is_plain else f"{type(error).__name__}: {error}")
    record.result, record.error = store.blobs.save(text), clip(text, MESSAGE_LENGTH)
    repeatable = record.order.traits.repeatable
    is_unknown = not repeatable and not is_deliberate and any(map(_leaves_doubt, _causes(error)))
    record.state = "unknown" if is_unknown else "failed"
    record.may_retry = repeatable and not is_deliberate
    record.wake_in = record.tries - 1 if record.may_retry else 0


def _leaves_doubt(error: BaseException) -> bool:
    """The request may have arrived, though no answer did."""
    doubtful = isinstance(error, OutcomeUnknown | TimeoutError | ConnectionError)
    return doubtful and not isinstance(error, ConnectionRefusedError)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
