"""The one door to tools: a call is ordered once, and after that its row is the answer."""

from collections.abc import Collection, Sequence
from typing import Any

from emaos.encoding import digest
from emaos.engine.job import Job
from emaos.engine.ticket import Pause, RunTools
from emaos.errors import Interrupted
from emaos.store.events import Event
from emaos.tools import questions, settlement
from emaos.tools.arguments import stored, without_defaults
from emaos.tools.call_store import CallStore
from emaos.tools.calls import CallRecord, Inspection, Order, signature
from emaos.tools.catalog import Traits
from emaos.tools.takeover import Takeover

ORDERED_TOGETHER = 10
"""With their indexes and log entries, this many fit one transaction."""


def order_for(
    job: Job, name: str, arguments: dict[str, Any], occurrence: int = 1, *, by_agent: bool = False
) -> Order:
    spec = job.definition.catalog.tools[name]
    # A new attempt may read afresh, but a side effect is the same one in every attempt.
    take = job.record.take if spec.read_only else None
    small, large = stored(job, arguments)
    return Order(
        id=digest(job.run.tenant, job.run.id, job.record.path, name, arguments, occurrence, take),
        name=name,
        arguments=small,
        large_arguments=large,
        traits=(traits := spec.traits),
        signature=signature(name, without_defaults(arguments, spec), traits.resource),
        by_agent=by_agent and not job.record.ahead,
    )


def call(job: Job, orders: Sequence[Order]) -> list[CallRecord]:
    """The finished calls. Until they all are, it sends the machine to the tools or a person."""
    return finish(job, find(job, orders))


def find(job: Job, orders: Sequence[Order], own_only: Collection[str] = ()) -> list[CallRecord]:
    """The call that each order stands for: its own, one that it takes over, or a new one.

    The orders in `own_only` take over no call of other work, since they may be rewording their own.
    """
    known = {} if job.is_untouched else CallStore(job.store).get_many(o.id for o in orders)
    takeover, records, unmatched = Takeover(job, own_only), {}, []
    for order in orders:
        own = known.get(order.id) or _new(job, order)
        # A row with no claim was stored before there were any, or its tool only read until now.
        is_unclaimed = not own.task and own.state != "new"
        if not own.has_effects or is_unclaimed or takeover.is_mine(own.claim, order):
            records[order.id] = own
        elif found := takeover.held_for(order) or takeover.take(order, order.signature):
            records[order.id] = found
        else:
            records[order.id] = _claimed(job, takeover, order, own)
            unmatched += [order] if takeover.may_have_called(order) else []
    for order, deployed in zip(unmatched, _inspect(job, unmatched), strict=True):
        validated = deployed.signature if deployed else None
        found = takeover.take(order, validated) if validated else None
        records[order.id] = found or takeover.retry(order) or records[order.id]
    return list(records.values())


def finish(job: Job, records: list[CallRecord]) -> list[CallRecord]:
    wait_for(job, records)
    for record in records:
        is_left = record.state == "failed" and record.resumes < job.run.resumes
        record.state = "new" if is_left else record.state
    due = [r for r in records if r.state in ("new", "ordered", "suspended") or r.will_retry]
    if not due:
        return records
    _clear(job, [record for record in due if record.state == "new" and record.order.kind == "tool"])
    _order(job, [r for r in due if r.state in ("new", "failed") or r.resumes < job.run.resumes])
    raise RunTools([record.order.id for record in due], max(record.wake_in for record in due))


def wait_for(job: Job, records: Sequence[CallRecord]) -> None:
    """Return once each call that has begun has an outcome. Nobody is asked while one may come."""
    running = [record for record in records if record.state == "started" and not record.will_retry]
    for record in running:
        if not record.has_effects:
            record.fail(job.blobs, settlement.DIED)
        elif record.is_lost:
            record.end_in_doubt(job.blobs, settlement.DIED)
            job.save_calls([record], also=[CallStore(job.store).open(record)])
            settlement.settle(job.store, job.run, [record.order.id])
        else:
            raise Pause(min(1 + job.ticket.waits // 5, 5))
    for record in records:
        if record.state == "unknown":
            questions.ask_what_happened(job, record)


def log_entries(records: Sequence[CallRecord]) -> list[Event]:
    """For calls that only read. Those with side effects are in the log already."""
    made = (r for r in records if not r.has_effects and (r.tries or r.code != "circuit_open"))
    return list(map(settlement.called, made))


def _new(job: Job, order: Order) -> CallRecord:
    return CallRecord(order=order.model_copy(), step=job.record.path, resumes=job.run.resumes)


def _claimed(job: Job, takeover: Takeover, order: Order, own: CallRecord) -> CallRecord:
    if own.task:  # The order's id is that of a call which is not this attempt's.
        own = _new(job, order.model_copy(update={"id": digest(order.id, job.record.take)}))
    own.task, own.claim = takeover.lineage.task, takeover.claim(order)
    return own


def _inspect(job: Job, orders: Sequence[Order], *salt: Any) -> list[Inspection | None]:
    """Ask the tools function, since only it has the project's code."""
    asked = [
        order.model_copy(
            update={
                "id": digest(order.id, job.record.take, job.run.resumes, *salt),
                "kind": "inspection",
                "traits": Traits(read_only=True, resource=order.traits.resource),
            }
        )
        for order in orders
    ]
    return [
        job.blobs.load_as(Inspection, record.result)
        if record.state == "done" and record.result
        else None
        for record in (call(job, asked) if asked else [])
    ]


def _clear(job: Job, records: Sequence[CallRecord]) -> None:
    """Return once each of these calls may be made."""
    specs = job.definition.catalog.tools
    for record in (record for record in records if record.has_effects):
        _check_allowed(job, record.order.name)
        if job.run.has_approval:
            record.order.approved_code = specs[record.order.name].code
    guarded = [record for record in records if record.order.traits.approval]
    found = _inspect(job, [r.order for r in guarded], [r.version for r in guarded])
    for record, deployed in zip(guarded, found, strict=True):
        record.order.approved_code = deployed.code if deployed else specs[record.order.name].code
        questions.ask_for_approval(job, record)


def _check_allowed(job: Job, name: str) -> None:
    allowed = job.definition.side_effects
    if allowed is not None and name not in allowed:
        fix = f"to allow that, add 'side_effects: [{name}]' to the suite"
        raise Interrupted("not_allowed", f"{name} has side effects, and was not called; {fix}")
    if job.record.ahead:  # Its tool only read when the run began.
        raise Pause(1)
    if unheeded := job.assignment.unheeded:
        cause = f"{name} has gained side effects, and follows {', '.join(unheeded)}"
        raise Interrupted("not_allowed", f"{cause}, which failed or is partial")


def _order(job: Job, records: list[CallRecord]) -> None:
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
            events.append(Event("tool.ordered", record.step, settlement.identity(record)))
            writes += [calls.open(record), *(calls.index(record) if is_first else [])]
    if records:
        job.save_calls(records, events, writes)
        _order(job, others)
