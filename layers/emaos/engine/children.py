"""Running a step's children, and reading what came of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from emaos.engine import scheduler
from emaos.engine.batch import Batch
from emaos.engine.job import StepJob
from emaos.engine.outcomes import Inherited
from emaos.engine.schedule import Schedule
from emaos.engine.ticket import Route
from emaos.engine.yields import AwaitChildren
from emaos.spec.dependencies import statuses_read
from emaos.spec.format import Step
from emaos.store.batches import BatchStore, batch_key
from emaos.store.paths import child_path
from emaos.store.records import LISTED, Result, StepRecord


def gather(job: StepJob, name: str, schedule: Schedule) -> Route:
    """Start the schedule, and return ENDED or FAILED once it is over.

    Until then it raises AwaitChildren. Calling it again with the same name changes nothing.
    """
    batch = Batch.open(job.store, job.record, name, schedule)
    if names := batch.under_way():
        job.record.awaiting = batch.key
        job.save()
        scheduler.start(batch, names)
        raise AwaitChildren
    if job.record.awaiting:
        job.record.awaiting = None
        job.save()
    return Route.FAILED if batch.row.fatal else Route.ENDED


def count_ended(job: StepJob, name: str) -> int:
    """How far the schedule that was gathered under this name got."""
    return len(BatchStore(job.store).get(batch_key(job.record, name)).ended)


def ended_children(job: StepJob, names: Iterable[str]) -> dict[str, StepRecord]:
    """Those of the named children that have ended in the step's present epoch, in this order."""
    paths = {name: child_path(job.record.path, name) for name in names}
    records = job.store.steps(paths.values())
    found = {name: records[path] for name, path in paths.items() if path in records}
    present = {n: r for n, r in found.items() if r.origin and r.origin.epoch == job.record.epoch}
    return {name: record for name, record in present.items() if record.is_over}


def result(record: StepRecord) -> Result:
    assert record.result
    return record.result


def output(job: StepJob, record: StepRecord) -> Any:
    """None if the child failed."""
    return None if record.status == "failed" else job.blobs.load(result(record).output)


def raise_first_failure(records: Iterable[StepRecord], *, of_any_policy: bool = False) -> None:
    counted = (record for record in records if of_any_policy or record.on_failure == "fail")
    failed = [record for record in counted if record.status == "failed"]
    if failed:
        error = result(min(failed, key=lambda record: record.ended or 0)).error
        assert error
        raise Inherited(error)


def shortfall(records: Iterable[StepRecord]) -> list[str]:
    """What these children left undone. A child whose failure is fatal fails the step instead."""
    records = list(records)
    raise_first_failure(records)
    return [note for record in filter(_falls_short, records) for note in result(record).missing]


def _falls_short(record: StepRecord) -> bool:
    is_tolerated = record.status == "failed" and record.on_failure == "partial"
    return record.status == "partial" or is_tolerated or result(record).held_back


def concluded(
    job: StepJob,
    output: Any,
    missing: list[str],
    records: Iterable[StepRecord],
    steps: Sequence[Step],
) -> Result:
    """The result of a step whose children an author wrote, with the failures that none dealt with.

    Outside, those go by the step's own name, so a `when` can handle them by reading its status.
    But that status says nothing of a person's no that was let pass, so that keeps its own name.
    """
    own, outcome = job.record.path, job.produced(output, missing)
    by_path = {record.path: record for record in records}
    results = map(result, reversed(by_path.values())) if steps else ()
    if maker := next((made for made in results if made.output == outcome.output), None):
        outcome.task, outcome.items = maker.task, maker.items
    left = {path for record in by_path.values() for path in result(record).unhandled}
    left, read = left - set(job.assignment.unhandled), set()
    for step in steps if left else ():
        paths = {child_path(own, name) for name in statuses_read(step)}
        read |= paths
        left -= paths if by_path[child_path(own, step.id)].status != "skipped" else set()
    refusals = [p for p in left - read if p not in by_path or _is_refusal_let_pass(by_path[p])]
    others = [own] if len(refusals) < len(left) else []
    outcome.unhandled = [*dict.fromkeys([*outcome.unhandled, *others, *sorted(refusals)[:LISTED]])]
    return outcome


def _is_refusal_let_pass(record: StepRecord) -> bool:
    error = result(record).error
    is_refusal = error and (error.code == "declined" or record.kind == "approval")
    return bool(is_refusal) and record.on_failure == "continue"
