"""Keeps a run moving, whichever events are lost and whichever workers die."""

import contextlib
import json
import math
import time
from typing import Any

from emaos.base.deployment import Deployment
from emaos.base.errors import Interrupted
from emaos.engine import lifecycle, scheduler, stopping, waiting
from emaos.engine.dispatch import restart, start_watchdog
from emaos.engine.job import StepJob
from emaos.engine.reconciling import reconcile
from emaos.engine.ticket import WATCH_SECONDS, WatchTicket
from emaos.engine.tool_calls.settlement import settle
from emaos.store import leases
from emaos.store.budget import Ledger
from emaos.store.events import WorkerReplaced
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore, VersionConflict

MAX_REPLACEMENTS = 8
MAX_ROUNDS = 1000
SETTLING_SECONDS = 5
"""How long a batch may lag before it is taken to have been left half done."""


def patrol(deployment: Deployment, watch: WatchTicket) -> WatchTicket:
    store = RunStore(deployment, watch.tenant, watch.run_id)
    run, seconds = store.find_run(), 0
    if run and run.watchdog == watch.id:
        if watch.rounds >= MAX_ROUNDS:  # Before this execution's history is full.
            replace_watchdog(store, watch.id)
        else:
            seconds = _tidy(store, run) if run.is_over else _repair(store, run)
    store.announce()
    return watch.model_copy(update={"seconds": seconds, "rounds": watch.rounds + 1})


def _tidy(store: RunStore, run: RunRecord) -> int:
    if run.status == "cancelled":
        stopping.cancel(store, "the watchdog")
    return WATCH_SECONDS if reconcile(store) + settle(store, run) else 0


def _repair(store: RunStore, run: RunRecord) -> int:
    """Returns the seconds until the next round, or 0 if only a person can move the run."""
    Ledger(store).go_on()  # A cancel that raced with a resume may have left it stopped.
    reconcile(store)
    in_flight, busy, deadlines = settle(store, run), [], []
    for active in list(waiting.active_steps(store)):
        record, batch = active.record, active.stalled
        quiet_for = time.time() - batch.row.changed if batch else 0
        if batch and quiet_for > SETTLING_SECONDS:
            if names := batch.under_way():
                scheduler.start(batch, names)
            elif quiet_for > leases.LEASE_SECONDS:
                replace(store, record, "it was not woken when its children ended")
        elif record.status == "waiting" and record.deadline:
            deadlines.append(record.deadline + SETTLING_SECONDS)
            if deadlines[-1] < time.time():
                replace(store, record, "its timeout passed unnoticed")
        elif not batch and record.status != "waiting":
            busy.append(record)
    for record in leases.expired(store, busy):
        replace(store, record, "its worker or its event was lost")
    lifecycle.update_run_status(store)
    if in_flight or store.run().status != "waiting":
        return WATCH_SECONDS
    return max(WATCH_SECONDS, math.ceil(min(deadlines) - time.time())) if deadlines else 0


def replace(store: RunStore, record: StepRecord, why: str) -> None:
    """Give the step a new execution. It replays its journal, so nothing is paid for twice."""
    with contextlib.suppress(VersionConflict):
        record.replacements += 1
        if record.replacements <= MAX_REPLACEMENTS:
            note = WorkerReplaced(record.path, reason=why)
            store.save(record, events=[note, restart(store, record)])
            return
        message = f"the step was started {record.replacements} times; last, {why}"
        lifecycle.fail(StepJob.outside(store, record), Interrupted("internal_error", message))


def replace_watchdog(store: RunStore, old: str | None = None) -> None:
    def swap(run: RunRecord) -> None:
        if old in (None, run.watchdog):
            run.watchdog = start_watchdog(store)
            store.save(run)

    store.change_run(swap)


def revive(store: RunStore) -> None:
    """Go on at once with a run whose executions are all known to be gone."""
    replace_watchdog(store)
    for active in list(waiting.active_steps(store)):
        if active.record.status != "waiting":
            with contextlib.suppress(VersionConflict):
                store.save(active.record, events=[restart(store, active.record)])
    store.announce()


def on_execution_lost(deployment: Deployment, execution: dict[str, Any]) -> None:
    """An execution failed, timed out or was stopped by hand."""
    carried = json.loads(execution.get("input") or "{}")
    if not {"tenant", "run_id"} <= carried.keys():
        return
    store = RunStore(deployment, carried["tenant"], carried["run_id"])
    run = store.find_run()
    if not run or run.is_over:
        return
    record = store.step(carried["path"]) if "path" in carried else None
    if record and (record.is_over or record.generation != carried["generation"]):
        return
    if execution["status"] == "ABORTED":
        stopping.cancel(store, f"whoever stopped execution {execution['name']}")
    elif record:
        replace(store, record, f"its execution failed ({execution.get('error')}); see its logs")
    else:
        replace_watchdog(store, carried.get("id"))
    store.announce()
