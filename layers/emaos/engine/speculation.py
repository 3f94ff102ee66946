"""Running ahead of the critic: while a result is judged, the steps that depend on it start.

Such a step's events are held back, and it cannot end. When its turn really comes, its work is
kept only if it was given exactly what it would be given now, so the outcome is that of waiting.
"""

import contextlib

from emaos.base.errors import StepFailure
from emaos.engine import admission, scheduler
from emaos.engine.assignment import Assignment
from emaos.engine.batch import Batch, stops
from emaos.engine.dispatch import start_of
from emaos.engine.job import StepJob
from emaos.spec.expressions import decide
from emaos.store import speculation_budget
from emaos.store.events import StepReady, WorkAhead, WorkDiscarded
from emaos.store.records import Result, Speculation, StepRecord, Write
from emaos.store.run_store import VersionConflict


def start_dependants(job: StepJob) -> None:
    """Start what follows this step, where all else that it needs has a result too."""
    batch = _batch(job)
    if not batch or batch.row.fatal or not job.record.origin:
        return
    begun = {*batch.row.ended, *batch.under_way()}
    names = [n for n in batch.schedule.dependants[job.record.origin.name] if n not in begun]
    if not names or not speculation_budget.is_worthwhile(job.store, job.run.budget):
        return
    records = batch.records(names)
    for name in names:
        old, results = records.get(batch.path(name)), _results(batch, name, records)
        if results is not None and (old is None or old.is_discarded):
            with contextlib.suppress(VersionConflict, StepFailure):
                _start(job, batch, name, old, admission.assign(batch, name, results))
    job.store.announce()


def _batch(job: StepJob) -> Batch | None:
    origin, workflow = job.record.origin, job.workflow
    # A model that answers one call at a time would only make the critic queue.
    is_parallel = job.definition.models["fast"].provider in ("bedrock", "openai")
    is_wanted = workflow.run_ahead and workflow.has_rubric and is_parallel
    if not (is_wanted and origin and origin.slot is None):
        return None
    batch = Batch.load(job.store, origin.batch)
    return None if batch.schedule.limit else batch


def _results(batch: Batch, name: str, records: dict[str, StepRecord]) -> dict[str, Result] | None:
    results = {}
    for parent in batch.schedule.parents(name):
        record = records.get(batch.path(parent))
        if not (record and batch.holds(record) and (result := record.likely_result)):
            return None
        if stops(batch.store, record, result):
            return None
        results[parent] = result
    return results


def _start(
    job: StepJob, batch: Batch, name: str, old: StepRecord | None, assignment: Assignment
) -> None:
    store, step = job.store, assignment.step
    # Work that is thrown away must not count against a step's own limits.
    is_limited = assignment.caps or step.timeout_seconds
    is_harmless = job.workflow.only_reads(step, job.definition.catalog)
    if is_limited or not is_harmless or not decide(step.when, assignment.scope(store.blobs)):
        return
    record = admission.enrolled(batch, name, old, assignment, admission.stored(store, assignment))
    record.speculation = Speculation()
    record.speculation.hold([StepReady(record.path, kind=record.kind)])
    started = WorkAhead(record.path, start=start_of(store, record, assignment))
    store.save(record, events=[started])


def discard_dependants(job: StepJob) -> None:
    """This step's result was not accepted, so whatever was built on it is thrown away."""
    batch = _batch(job)
    if not batch or not job.record.origin:
        return
    names = batch.schedule.dependants[job.record.origin.name]
    losses = speculation_budget.lost(job.store)
    while names:
        names = [name for name in names if _discard(batch, name, losses)]
        names = list({after: None for name in names for after in batch.schedule.dependants[name]})


def _discard(batch: Batch, name: str, losses: list[Write]) -> bool:
    path = batch.path(name)
    while (record := batch.store.step(path)) and record.speculation and not record.is_discarded:
        spent = {"tokens": record.speculation.tokens, "usd": str(record.speculation.usd)}
        record.speculation = Speculation(is_parked=True, is_discarded=True)
        record.generation += 1
        with contextlib.suppress(VersionConflict):
            batch.store.save(record, events=[WorkDiscarded(record.path, spent=spent)], also=losses)
            losses.clear()  # One rejection is one loss, however much it throws away.
            return True
    return False


def confirm_if_due(job: StepJob) -> None:
    """Make the step an ordinary one, if its turn has come and its assignment was the right one."""
    record, origin = job.record, job.record.origin
    if not record.speculation or not origin or record.status == "pending":
        return
    batch = Batch.load(job.store, origin.batch)
    if origin.name not in batch.under_way():
        return
    results = _results(batch, origin.name, batch.records([origin.name]))
    due = None if results is None else admission.assign(batch, origin.name, results)
    real = due and admission.stored(job.store, due)
    if real and admission.fingerprint(real) == record.fingerprint:
        kept, record.speculation = record.speculation, None
        job.unsaved = kept.release(job.unsaved)
        job.save(also=speculation_budget.won(job.store, [kept]))


def park(job: StepJob, ending: Result | None, **details: object) -> None:
    """Leave the step, with its ending or without one, until its turn comes."""
    record, origin = job.record, job.record.origin
    assert record.speculation and origin
    early = record.speculation
    early.is_parked, early.ending, early.details = True, ending, details
    job.save()
    batch = Batch.load(job.store, origin.batch)
    if origin.name in batch.under_way():  # Its turn came while it was at work.
        scheduler.start(batch, [origin.name])
    elif record.likely_result:
        start_dependants(job)
