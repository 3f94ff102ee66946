"""Building a step's result, so that nothing missing is ever dropped on the way."""

import contextlib
import sys
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from emaos.base.encoding import clip, nests_deeper
from emaos.base.errors import Interrupted, NotFound, StepFailure
from emaos.documents.files import files_in
from emaos.engine.assignment import Assignment
from emaos.spec.expressions import ExpressionError, render
from emaos.spec.format import MAX_RESULT_NESTING
from emaos.spec.gist import gist, task_gist
from emaos.store import events
from emaos.store.records import LISTED, Failure, Result, StepRecord, StepStatus
from emaos.store.run_store import RunStore

TASK_LENGTH = 600

_ENDINGS = {
    "failed": events.StepFailed,
    "skipped": events.StepSkipped,
    "cancelled": events.StepCancelled,
}


class Inherited(StepFailure):
    """A child's failure, passed up as it is."""

    def __init__(self, cause: Failure) -> None:
        super().__init__(cause.code, cause.message)
        self.cause = cause


def result_of(
    store: RunStore,
    record: StepRecord,
    assignment: Assignment,
    status: StepStatus,
    missing: Iterable[str] = (),
    **fields: Any,
) -> Result:
    before = [note for handoff in assignment.handoffs for note in handoff.result.missing]
    is_short = status in ("failed", "partial")
    return Result(
        source=record.path,
        run_id=store.run_id,
        status=status,
        task=clip(_task(store, assignment), TASK_LENGTH) if status != "skipped" else "",
        missing=[*missing, *before],
        unhandled=[*assignment.unhandled, *([record.path] if is_short else [])],
        **fields,
    )


def _task(store: RunStore, assignment: Assignment) -> str:
    """What the step was to do. In full, that would carry every earlier output along."""
    step, scope = assignment.step, assignment.scope(store.blobs)
    if brief := assignment.overrides.brief:
        return gist(brief.title)
    with contextlib.suppress(ExpressionError, NotFound):  # The step has failed on the same.
        if step.tool:
            return f"{step.tool}({gist(render(step.with_, scope) or '')})"
        if step.pattern.has_items:
            each = step.inner()[0]
            scope = assignment.model_copy(update={"item": None}).scope(store.blobs)
            return task_gist(each.instruction or each.tool or each.workflow or "", scope)
        asked = task_gist(step.instruction, scope)
        return f"A person was asked: {asked}" if step.kind == "approval" else asked
    return ""


def produced(
    store: RunStore,
    record: StepRecord,
    assignment: Assignment,
    output: Any,
    missing: Iterable[str] = (),
) -> Result:
    if nests_deeper(output, MAX_RESULT_NESTING):
        cause = f"the result nests over {MAX_RESULT_NESTING} levels deep; flatten it"
        raise StepFailure("invalid_output", cause)
    notes = list(missing)
    fields = output if isinstance(output, dict) else {}
    confidence, flags = fields.get("confidence"), fields.get("flags")
    return result_of(
        store,
        record,
        assignment,
        "partial" if notes else "complete",
        notes,
        output=store.blobs.save(output),
        artifacts=list(islice(files_in(output), LISTED)),
        confidence=confidence if _is_a_float(confidence) else None,
        flags=[flag for flag in flags if isinstance(flag, str)] if isinstance(flags, list) else [],
    )


def _is_a_float(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def failed(
    store: RunStore, record: StepRecord, assignment: Assignment, failure: StepFailure
) -> Result:
    if isinstance(failure, Inherited):
        error = failure.cause
    else:
        error = Failure(code=failure.code, message=failure.message, step=record.path)
        error.interrupted = isinstance(failure, Interrupted)
    last_output = record.result.output if record.result else None
    note = f"{record.path or 'the run'} failed ({error.code}): {error.message}"
    return result_of(store, record, assignment, "failed", [note], error=error, output=last_output)


def close(record: StepRecord, result: Result | None, **verdict: Any) -> events.StepEnded:
    """The one way that a step ends. With no result, it is cancelled."""
    record.status, record.ended = result.status if result else "cancelled", time.time()
    record.result, record.awaiting, record.question = result or record.result, None, None
    error = result.error.model_dump(include={"code", "message"}) if result and result.error else {}
    ended = _ENDINGS.get(record.status, events.StepApproved)
    return ended(record.path, status=record.status, attempt=record.attempts, **error, **verdict)
