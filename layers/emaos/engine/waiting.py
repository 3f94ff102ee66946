"""Finding where a run stands: what is at work, what is stuck, and what waits for a person."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from emaos.engine.batch import Batch
from emaos.engine.dispatch import start_watchdog
from emaos.store.paths import ROOT
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore


@dataclass
class ActiveStep:
    """A place where the run should be moving."""

    record: StepRecord
    doomed_by: str | None = None
    """A step whose failure has already decided one that contains this."""
    stalled: Batch | None = None
    """The step's batch, if that has yet to start a child, count one, or wake the step."""


def active_steps(store: RunStore) -> Iterator[ActiveStep]:
    """Walks down from the root, so its cost follows what is active and not the run's size."""
    root = store.step(ROOT)
    unvisited = [ActiveStep(root)] if root and not root.is_over else []
    while unvisited:
        active = unvisited.pop()
        if not active.record.awaiting:
            yield active
            continue
        batch = Batch.load(store, active.record.awaiting)
        names = batch.under_way()
        children = store.steps(map(batch.path, names)).values()
        working = [c for c in children if batch.holds(c) and c.is_active]
        if not names or len(working) < len(names):
            yield ActiveStep(active.record, stalled=batch)
        doomed_by = active.doomed_by or min(map(batch.path, batch.row.fatal), default=None)
        unvisited += [ActiveStep(child, doomed_by) for child in working]


def only_questions(store: RunStore) -> list[ActiveStep]:
    """The steps that wait for a person, or none if anything else is still going on."""
    asking = []
    for active in active_steps(store):
        if active.stalled or active.record.status != "waiting":
            return []
        asking.append(active)
    return asking


def wake_run(store: RunStore, run: RunRecord) -> None:
    """Make a waiting run go again; the caller saves it. Its clock stood still meanwhile."""
    if run.status == "waiting":
        run.deadline += time.time() - (run.waiting_since or time.time())
        run.status, run.waiting_since, run.watchdog = "running", None, start_watchdog(store)
