"""Getting the outcome of every call with side effects into the log, whatever became of its step.

The tools function may not write to the log, so whoever comes after it does.
"""

import contextlib
from collections.abc import Iterable
from typing import Any

from emaos.store.call_store import CallStore
from emaos.store.calls import DIED, CallRecord
from emaos.store.events import CheckCalled, ClassCalled, Event, ToolCalled, ToolRefused
from emaos.store.records import RunRecord
from emaos.store.run_store import RunStore, VersionConflict

_CALLED: dict[str, type[ToolCalled]] = {"check": CheckCalled, "class": ClassCalled}


def settle(store: RunStore, run: RunRecord, ids: Iterable[str] | None = None) -> int:
    """Log those of these calls, or of all, that have ended. Returns how many are in flight."""
    calls = CallStore(store)
    versions = calls.open_calls(ids)
    if versions and run.is_over:
        calls.stop(run.resumes)
    in_flight = 0
    for record in calls.get_many(versions).values():
        is_left = run.is_over and record.resumes <= run.resumes
        changed = [_lost(store, record)] if record.is_lost else []
        has_ended = record.state in ("done", "failed", "unknown") and not record.will_retry
        if record.state == "started":
            in_flight += 1
        elif has_ended or is_left or record.state == "new":
            closed = calls.close(record.request.id, versions[record.request.id])
            with contextlib.suppress(VersionConflict):
                store.save(*changed, events=[_outcome(record)], also=[closed])
    return in_flight


def _lost(store: RunStore, record: CallRecord) -> CallRecord:
    record.end_in_doubt(store.blobs, DIED)
    return record


def _outcome(record: CallRecord) -> Event:
    if record.state in ("new", "ordered") and not record.counts:
        reason = "the tool has changed" if record.state == "new" else "the run ended first"
        return ToolRefused(record.step, **identity(record), reason=reason)
    return called(record)


def identity(record: CallRecord) -> dict[str, Any]:
    """The fields that every event about this call has."""
    request = record.request
    given = {"arguments": request.arguments, "large_arguments": request.large_arguments}
    return {"tool": request.name, "call": request.id, **given}


def called(record: CallRecord) -> Event:
    has_ended = record.state == "done" or (record.state == "failed" and not record.counts)
    return _CALLED.get(record.request.kind, ToolCalled)(
        record.step,
        **identity(record),
        outcome=record.state if has_ended else "unknown",
        result=record.result if record.state == "done" else None,
        error=None if record.state == "done" else record.result,
        by=record.confirmed_by,
        **record.model_dump(
            include={"partial", "code_digest", "attempt", "tries", "started", "seconds"}
        ),
    )
