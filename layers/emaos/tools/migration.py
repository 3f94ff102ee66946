"""Runs from before calls were indexed. Their side effects must still be taken over."""

import contextlib

from emaos.engine.assignment import Assignment
from emaos.engine.lineage import Lineage
from emaos.errors import StepFailure
from emaos.models.accounts import Paid
from emaos.store.journal import Journal
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore, Superseded
from emaos.tools import arguments
from emaos.tools.call_store import CallStore
from emaos.tools.calls import CallRecord, Claim, Order, signature
from emaos.workflow.definition import Definition
from emaos.workflow.expressions import render


def index_calls(store: RunStore, run: RunRecord) -> None:
    """Call it before any step starts again. The caller saves the run."""
    calls = CallStore(store)
    for call in [] if run.has_call_index else indexed_calls(store):
        is_open = call.state not in ("done", "failed")
        entries = calls.index(call) + [calls.open(call)] * is_open
        with contextlib.suppress(Superseded):
            if call.state in ("ordered", "started", "suspended"):  # Its worker must read it anew.
                store.save(call, also=entries)
            else:
                store.save(also=[store.amend(call), *entries])
    run.has_call_index = True


def indexed_calls(store: RunStore) -> list[CallRecord]:
    """The run's calls with side effects, each with what the indexes need."""
    calls = CallStore(store).with_effects()
    for call in (call for call in calls if not call.task and call.state != "new"):
        lineage, order = Lineage.find(store, call.step), call.order
        spec = store.blobs.load_as(Definition, store.run().definition).catalog.tools[order.name]
        given = arguments.without_defaults(arguments.loaded(store.blobs, order), spec)
        order.traits.resource = spec.traits.resource
        order.signature = signature(order.name, given, order.traits.resource)
        call.read_from_context = [] if given else ["input"]
        if lineage:
            call.task, call.claim = lineage.task, _claim(store, lineage, call)
    return calls


def _claim(store: RunStore, lineage: Lineage, call: CallRecord) -> Claim | None:
    """None for a call that only an earlier attempt of the step asked for."""
    step, order = lineage.step, call.order
    if step.take > 1 and not _was_wanted(store, step, order):
        return None
    rejections = len(lineage.written.feedback)
    return Claim(step=step.path, take=step.take, rejections=rejections, order=order.id)


def _was_wanted(store: RunStore, step: StepRecord, order: Order) -> bool:
    given = arguments.loaded(store.blobs, order)
    if step.kind == "tool":
        assignment = store.blobs.load_as(Assignment, step.assignment)
        with contextlib.suppress(StepFailure):
            return bool(render(assignment.step.with_, assignment.scope(store.blobs)) == given)
    replies = Journal(store, step.path, step.take).all("agent:", Paid)
    asked = [(call.name, call.arguments) for paid in replies for call in paid.reply.calls]
    return (order.name, given) in asked
