"""Runs from before calls were indexed. Their side effects must still be taken over."""

import contextlib

from emaos.base.errors import StepFailure
from emaos.engine.assignment import Assignment
from emaos.engine.lineage import Lineage
from emaos.engine.reconciling import PaidReply
from emaos.engine.tool_calls import arguments
from emaos.spec.definition import Definition
from emaos.spec.expressions import render
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRecord, CallRequest, Claim, signature
from emaos.store.journal import Journal
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore, VersionConflict


def index_calls(store: RunStore, run: RunRecord) -> None:
    """Call it before any step starts again. The caller saves the run."""
    calls = CallStore(store)
    for call in [] if run.has_call_index else indexed_calls(store):
        is_open = call.state not in ("done", "failed")
        entries = calls.index(call) + [calls.open(call)] * is_open
        with contextlib.suppress(VersionConflict):
            if call.state in ("ordered", "started", "suspended"):  # Its worker must read it anew.
                store.save(call, also=entries)
            else:
                store.save(also=[store.amend(call), *entries])
    run.has_call_index = True


def indexed_calls(store: RunStore) -> list[CallRecord]:
    """The run's calls with side effects, each with what the indexes need."""
    calls = [call for call in CallStore(store).all() if call.has_effects]
    for call in (call for call in calls if not call.task and call.state != "new"):
        lineage, request = Lineage.find(store, call.step), call.request
        spec = store.blobs.load_as(Definition, store.run().definition).catalog.tools[request.name]
        given = arguments.without_defaults(request.loaded(store.blobs), spec)
        request.traits.resource = spec.traits.resource
        request.signature = signature(request.name, given, request.traits.resource)
        call.read_from_context = [] if given else ["input"]
        if lineage:
            call.task, call.claim = lineage.task, _claim(store, lineage, call)
    return calls


def _claim(store: RunStore, lineage: Lineage, call: CallRecord) -> Claim | None:
    """None for a call that only an earlier attempt of the step asked for."""
    step, request = lineage.step, call.request
    if step.journal_id > 1 and not _was_wanted(store, step, request):
        return None
    rejections = len(lineage.written.feedback)
    return Claim(
        step=step.path, journal_id=step.journal_id, rejections=rejections, request=request.id
    )


def _was_wanted(store: RunStore, step: StepRecord, request: CallRequest) -> bool:
    given = request.loaded(store.blobs)
    if step.kind == "tool":
        assignment = store.blobs.load_as(Assignment, step.assignment)
        with contextlib.suppress(StepFailure):
            return bool(render(assignment.step.with_, assignment.scope(store.blobs)) == given)
    replies = Journal(store, step.path, step.journal_id).all("agent:", PaidReply)
    asked = [(call.name, call.arguments) for paid in replies for call in paid.reply.calls]
    return (request.name, given) in asked
