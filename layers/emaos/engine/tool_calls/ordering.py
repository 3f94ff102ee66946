"""The one way to call a tool: a call is ordered once, and after that its row is the answer."""

from collections.abc import Collection, Sequence
from typing import Any

from emaos.base.encoding import digest
from emaos.base.errors import Interrupted
from emaos.engine.job import StepJob
from emaos.engine.tool_calls import forks, questions, settlement
from emaos.engine.tool_calls.arguments import stored, without_defaults
from emaos.engine.tool_calls.takeover import Takeover
from emaos.engine.yields import Pause, RunTools
from emaos.spec.catalog import Traits
from emaos.store.call_store import CallStore
from emaos.store.calls import DIED, CallRecord, CallRequest, Inspection, signature
from emaos.store.events import Event, ToolOrdered

ORDERED_TOGETHER = 10
"""With their indexes and log entries, this many fit one transaction."""


def request_for(
    job: StepJob,
    name: str,
    arguments: dict[str, Any],
    occurrence: int = 1,
    *,
    by_agent: bool = False,
) -> CallRequest:
    spec = job.definition.catalog.tools[name]
    # A new attempt may read afresh, but a side effect is the same one in every attempt.
    journal_id = job.record.journal_id if spec.read_only else None
    small, large = stored(job, arguments)
    return CallRequest(
        id=digest(
            job.run.tenant, job.run.id, job.record.path, name, arguments, occurrence, journal_id
        ),
        name=name,
        arguments=small,
        large_arguments=large,
        traits=(traits := spec.traits),
        signature=signature(name, without_defaults(arguments, spec), traits.resource),
        by_agent=by_agent and not job.record.speculation,
    )


def call(job: StepJob, requests: Sequence[CallRequest]) -> list[CallRecord]:
    """The finished calls. Until they all are, it sends the machine to the tools or a person."""
    return finish(job, find(job, requests))


def find(
    job: StepJob, requests: Sequence[CallRequest], own_only: Collection[str] = ()
) -> list[CallRecord]:
    """The call that each request stands for: its own, one that it takes over, or a new one.

    Those in `own_only` take over no call of other work, since they may be rewording their own.
    """
    known = {} if job.is_untouched else CallStore(job.store).get_many(r.id for r in requests)
    takeover, records, unmatched = Takeover(job, own_only), {}, []
    for request in requests:
        own = known.get(request.id) or _new(job, request)
        # A row with no claim was stored before there were any, or its tool only read until now.
        is_unclaimed = not own.task and own.state != "new"
        if not own.has_effects or is_unclaimed or takeover.is_mine(own.claim, request):
            records[request.id] = own
        elif found := takeover.held_for(request) or takeover.take(request, request.signature):
            records[request.id] = found
        else:
            records[request.id] = _claimed(job, takeover, request, own)
            unmatched += [request] if takeover.may_have_called(request) else []
    for request, deployed in zip(unmatched, _inspect(job, unmatched), strict=True):
        validated = deployed.signature if deployed else None
        found = takeover.take(request, validated) if validated else None
        records[request.id] = found or takeover.retry(request) or records[request.id]
    return list(records.values())


def finish(job: StepJob, records: list[CallRecord]) -> list[CallRecord]:
    wait_for(job, records)
    for record in records:
        is_left = record.state == "failed" and record.resumes < job.run.resumes
        record.state = "new" if is_left else record.state
    due = [r for r in records if r.state in ("new", "ordered", "suspended") or r.will_retry]
    if not due:
        return records
    _clear(job, [r for r in due if r.state == "new" and r.request.kind == "tool"])
    if acting := next((record for record in due if record.has_effects), None):
        forks.claim_task(job, acting)
    _order(job, [r for r in due if r.state in ("new", "failed") or r.resumes < job.run.resumes])
    raise RunTools([record.request.id for record in due], max(record.wake_in for record in due))


def wait_for(job: StepJob, records: Sequence[CallRecord]) -> None:
    """Return once each call that has begun has an outcome. Nobody is asked while one may come."""
    running = [record for record in records if record.state == "started" and not record.will_retry]
    for record in running:
        if not record.has_effects:
            record.fail(job.blobs, DIED)
        elif record.is_lost:
            record.end_in_doubt(job.blobs, DIED)
            job.save_calls([record], also=[CallStore(job.store).open(record)])
            settlement.settle(job.store, job.run, [record.request.id])
        else:
            raise Pause(min(1 + job.ticket.waits // 5, 5))
    for record in records:
        if record.state == "unknown":
            questions.ask_what_happened(job, record)


def log_entries(records: Sequence[CallRecord]) -> list[Event]:
    """For calls that only read. Those with side effects are in the log already."""
    made = (r for r in records if not r.has_effects and (r.tries or r.code != "circuit_open"))
    return list(map(settlement.called, made))


def _new(job: StepJob, request: CallRequest) -> CallRecord:
    return CallRecord(request=request.model_copy(), step=job.record.path, resumes=job.run.resumes)


def _claimed(job: StepJob, takeover: Takeover, request: CallRequest, own: CallRecord) -> CallRecord:
    if own.task:  # The request's id is that of a call which is not this attempt's.
        new_id = digest(request.id, job.record.journal_id)
        own = _new(job, request.model_copy(update={"id": new_id}))
    own.task, own.claim = takeover.lineage.task, takeover.claim(request)
    return own


def _inspect(job: StepJob, requests: Sequence[CallRequest], *salt: Any) -> list[Inspection | None]:
    """Ask the tools function, since only it has the project's code."""
    asked = [request.model_copy(update={"kind": "inspection"}) for request in requests]
    for request in asked:
        request.id = digest(request.id, job.record.journal_id, job.run.resumes, *salt)
        request.traits = Traits(read_only=True, resource=request.traits.resource)
    results = (r.result if r.state == "done" else None for r in (call(job, asked) if asked else []))
    return [job.blobs.load_as(Inspection, result) if result else None for result in results]


def _clear(job: StepJob, records: Sequence[CallRecord]) -> None:
    """Return once each of these calls may be made."""
    specs = job.definition.catalog.tools
    for record in (record for record in records if record.has_effects):
        _check_allowed(job, record.request.name)
        if job.run.has_approval:
            record.request.approved_code = specs[record.request.name].code
    guarded = [record for record in records if record.request.traits.approval]
    found = _inspect(job, [r.request for r in guarded], [r.version for r in guarded])
    for record, deployed in zip(guarded, found, strict=True):
        code = deployed.code if deployed else specs[record.request.name].code
        record.request.approved_code = code
        questions.ask_for_approval(job, record)


def _check_allowed(job: StepJob, name: str) -> None:
    allowed = job.definition.side_effects
    if allowed is not None and name not in allowed:
        fix = f"to allow that, add 'side_effects: [{name}]' to the suite"
        raise Interrupted("not_allowed", f"{name} has side effects, and was not called; {fix}")
    if job.record.speculation:  # Its tool only read when the run began.
        raise Pause(1)
    if unhandled := job.assignment.unhandled:
        cause = f"{name} has gained side effects, and follows {', '.join(unhandled)}"
        raise Interrupted("not_allowed", f"{cause}, which failed or is partial")


def _order(job: StepJob, records: list[CallRecord]) -> None:
    """Saved with the step's record, so a replaced or cancelled worker can order nothing."""
    calls, events, writes = CallStore(job.store), [], []
    records, others = records[:ORDERED_TOGETHER], records[ORDERED_TOGETHER:]
    for record in records:
        is_first = record.state == "new"
        if is_first or record.resumes < job.run.resumes:
            record.tries = record.wake_in = 0
        if record.state == "started":
            record.may_have_acted = record.has_effects
        record.state = "suspended" if record.state == "suspended" else "ordered"
        record.step, record.attempt = job.record.path, job.record.attempts
        record.resumes, record.confirmed_by = job.run.resumes, None
        record.caller, record.input = job.run.caller, job.assignment.input
        if record.has_effects:
            events.append(ToolOrdered(record.step, **settlement.identity(record)))
            writes += [calls.open(record), *(calls.index(record) if is_first else [])]
    if records:
        job.save_calls(records, events, writes)
        _order(job, others)
