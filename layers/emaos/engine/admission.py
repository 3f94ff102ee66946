"""What becomes of a child whose turn has come: it starts, is skipped, or keeps its old result."""

from typing import NamedTuple

from emaos.base.encoding import sha256
from emaos.base.errors import StepFailure
from emaos.engine import outcomes
from emaos.engine.assignment import Assignment, Handoff
from emaos.engine.batch import Batch
from emaos.engine.dispatch import restart, start_of
from emaos.spec.dependencies import statuses_read
from emaos.spec.expressions import decide, steps_in
from emaos.store import speculation_budget
from emaos.store.blobs import Ref
from emaos.store.budget import Cap
from emaos.store.events import Event, ResultReused, StepReady
from emaos.store.records import Result, Speculation, StepRecord
from emaos.store.run_store import RunStore

INLINE_ASSIGNMENT_BYTES = 16_000


def assign(batch: Batch, name: str, siblings: dict[str, Result]) -> Assignment:
    schedule = batch.schedule
    child, context = schedule.child(name), schedule.context
    step = child.step
    steps = {need: siblings.get(need) or context.steps[need] for need in child.needs}

    handed = set(step.depends_on)
    if step.kind == "agent":
        handed |= set(steps) - set(steps_in(step.task))
    handoffs = [Handoff(result=r, quoted=need not in handed) for need, r in steps.items()]
    if child.handoffs is not None:
        handoffs = child.handoffs + handoffs
    elif not siblings:
        handoffs = context.handoffs + handoffs

    handled = {steps[need].source for need in statuses_read(step)}
    unhandled = {*context.unhandled, *(p for result in steps.values() for p in result.unhandled)}
    limits = step.budget.model_dump(exclude={"minutes"}) if step.budget else None
    own_cap = [Cap(scope=f"step#{batch.path(name)}", **limits)] if limits else []
    item = None if schedule.items is None else batch.store.blobs.save(schedule.items[int(name)])
    inherited = dict(context) | {"item": item or context.item, "caps": context.caps + own_cap}
    inherited |= {"steps": steps, "handoffs": _distinct(handoffs)}
    inherited["unhandled"] = sorted(unhandled - handled)
    if schedule.has_draft_per_item:
        blobs = batch.store.blobs
        inherited["draft"] = blobs.save(blobs.load(context.draft)[int(name)])
    return Assignment(**inherited, step=step, overrides=child.overrides)


def _distinct(handoffs: list[Handoff]) -> list[Handoff]:
    """One for each source. Of a quoted output, only what is missing from it needs saying."""
    kept: dict[str, Handoff] = {}
    for handoff in handoffs:
        if not handoff.quoted or handoff.result.missing:
            kept.setdefault(handoff.result.source, handoff)
    return list(kept.values())


def admit_together(batch: Batch, names: list[str], *known: StepRecord) -> list[StepRecord]:
    """Save these children's records in one transaction. Returns those that have already ended."""
    records = batch.records(names, *known)
    present, changed, events, kept = [], [], [], []
    for name in names:
        old = records.get(batch.path(name))
        parents = {p: records[batch.path(p)] for p in batch.schedule.parents(name)}
        is_outdated = old and old.origin and old.origin.epoch > batch.head.epoch
        if old and batch.holds(old) and not old.speculation:
            present.append(old)
        elif not is_outdated and all(map(batch.holds, parents.values())):
            results = {key: parent.result for key, parent in parents.items() if parent.result}
            if admitted := _admit(batch, name, old, results):
                changed.append(admitted.record)
                events += admitted.events
                kept += [admitted.kept] if admitted.kept else []
    batch.store.save(*changed, events=events, also=speculation_budget.won(batch.store, kept))
    return [record for record in (*present, *changed) if record.is_over]


class _Admission(NamedTuple):
    """A child's record as it should now be saved, and the events to save it with."""

    record: StepRecord
    events: list[Event]
    kept: Speculation | None = None
    """The work that it did ahead of its turn, if that turned out to be wanted."""


def _admit(
    batch: Batch, name: str, old: StepRecord | None, siblings: dict[str, Result]
) -> _Admission | None:
    store, assignment = batch.store, assign(batch, name, siblings)
    saved = stored(store, assignment)
    if old and old.fingerprint == fingerprint(saved):
        early = old.speculation if batch.holds(old) else None
        if early and not early.is_discarded:  # If still at work, it sees its turn for itself.
            return _taken_up(store, old.model_copy(), early) if early.is_parked else None
        if is_settled(old):
            run_id, output = (old.result.run_id, old.result.output) if old.result else (None, None)
            reused = ResultReused(old.path, from_run=run_id, output=output)
            return _Admission(old.model_copy(update={"origin": batch.origin(name)}), [reused])
    record = enrolled(batch, name, old, assignment, saved)
    if result := _result_without_running(batch, record, assignment):
        record.attempts = 0
        return _Admission(record, [outcomes.close(record, result)])
    start = start_of(store, record, assignment)
    return _Admission(record, [StepReady(record.path, kind=record.kind, start=start)])


def _taken_up(store: RunStore, record: StepRecord, early: Speculation) -> _Admission:
    record.speculation, events = None, early.release()
    if early.ending:
        events.append(outcomes.close(record, early.ending, **early.details))
    else:
        events.append(restart(store, record))
    return _Admission(record, events, early)


def stored(store: RunStore, assignment: Assignment) -> Ref:
    return store.blobs.save(assignment, INLINE_ASSIGNMENT_BYTES)


def fingerprint(assignment: Ref) -> str:
    return (assignment.sha256 or sha256(assignment.text or ""))[:32]


def is_settled(record: StepRecord) -> bool:
    """Whether a resume or a retry above should leave this step as it is."""
    error = record.result and record.result.error
    is_handled = record.on_failure == "continue" and error and not error.interrupted
    is_lent = record.origin and not record.origin.epoch  # By the run that this one forks.
    is_done = record.status == "complete" or is_lent or (record.status == "failed" and is_handled)
    return bool(is_done) and not record.must_redo


def enrolled(
    batch: Batch, name: str, old: StepRecord | None, assignment: Assignment, saved: Ref
) -> StepRecord:
    record = renewed(old, batch.path(name), assignment, saved)
    record.origin, record.deadline = batch.origin(name), batch.head.deadline
    return record


def renewed(old: StepRecord | None, path: str, assignment: Assignment, saved: Ref) -> StepRecord:
    """A pending record that carries over whatever of the old one is still good."""
    step = assignment.step
    record = StepRecord(path=path, kind=step.kind, assignment=saved, fingerprint=fingerprint(saved))
    record.on_failure = step.on_failure
    if old is None:
        return record
    record.version, record.generation = old.version, old.generation + 1
    record.epoch = record.first_epoch = old.epoch + 1
    if old.speculation:  # As if it had never run.
        return record
    record.attempts = old.attempts + 1
    if old.fingerprint == record.fingerprint:
        error = old.result and old.result.error
        is_stopped = old.status == "cancelled" or not old.is_over or (error and error.interrupted)
        record.feedback = old.feedback
        record.answers = {key: answer for key, answer in old.answers.items() if answer.approved}
        if not record.is_leaf:
            record.first_epoch = old.first_epoch
        elif is_stopped and not old.must_redo:  # It carries on with the same attempt.
            record.first_epoch = old.first_epoch
            record.attempts, record.rejections = old.attempts, old.rejections
    return record


def _result_without_running(
    batch: Batch, record: StepRecord, assignment: Assignment
) -> Result | None:
    store = batch.store
    try:
        if not batch.is_decided and decide(assignment.step.when, assignment.scope(store.blobs)):
            return None
    except StepFailure as failure:
        # Never handled by `on_failure`: a typo must not let a run go past an approval.
        record.on_failure = "fail"
        return outcomes.failed(store, record, assignment, failure)
    result = outcomes.result_of(store, record, assignment, "skipped")
    # A step that did not run has dealt with nothing, whichever status its `when` read.
    before = (path for earlier in assignment.steps.values() for path in earlier.unhandled)
    result.unhandled = sorted({*result.unhandled, *before})
    return result
