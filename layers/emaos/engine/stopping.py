"""Cancelling a run, at every depth."""

import contextlib
import time

from emaos.engine import outcomes, scheduler
from emaos.engine.batch import Batch
from emaos.engine.tool_calls.settlement import settle
from emaos.store.budget import Ledger
from emaos.store.call_store import CallStore
from emaos.store.events import RunFinished
from emaos.store.paths import ROOT
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore, VersionConflict


def cancel(store: RunStore, by: str) -> None:
    def mark(run: RunRecord) -> None:
        if not run.is_over:
            run.status, run.finished = "cancelled", time.time()
            store.save(run, events=[RunFinished(status=run.status, by=by)])

    run = store.change_run(mark)
    if run.status == "cancelled":
        CallStore(store).stop(run.resumes)
        Ledger(store).stop()
        cancel_what_is_left(store)
        settle(store, run)
    store.announce()


def cancel_what_is_left(store: RunStore) -> None:
    while unfinished := [record for record in store.all_steps() if not record.is_over]:
        if not store.run().is_over:  # It was resumed meanwhile.
            return
        for record in unfinished:
            with contextlib.suppress(VersionConflict):
                cancel_step(store, record)


def cancel_step(store: RunStore, record: StepRecord) -> None:
    awaited, cancelled = record.awaiting, outcomes.close(record, None)
    store.save(record, events=[cancelled] if record.path != ROOT and record.is_shown else [])
    if awaited:  # So that its execution ends too.
        scheduler.wake(Batch.load(store, awaited))
