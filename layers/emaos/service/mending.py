"""Putting right the result that a person gave for a call whose outcome was unknown."""

from typing import Any

from emaos.base.encoding import clip
from emaos.base.errors import Conflict
from emaos.engine.assignment import Assignment
from emaos.engine.lineage import Lineage
from emaos.engine.tool_calls import settlement
from emaos.service.inputs import check_size
from emaos.spec.expressions import steps_in
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRecord
from emaos.store.events import PersonAnswered
from emaos.store.paths import contains
from emaos.store.records import AnswerRecord, StepRecord
from emaos.store.run_store import RunStore, VersionConflict

_FROM_A_BAD_VALUE = ("invalid_expression", "invalid_input", "invalid_output", "tool_error")


def confirmed_calls(store: RunStore) -> dict[str, CallRecord]:
    """For each step, its last call whose result is a person's word."""
    calls = sorted(CallStore(store).confirmed(), key=lambda call: call.started or 0)
    return {c.claim.step: c for c in calls if c.claim and c.confirmed_by and c.state == "done"}


def mends(store: RunStore, path: str, value: Any) -> bool:
    """Whether the value is a new result for a step that has ended on a person's word."""
    call = confirmed_calls(store).get(path)
    record = call and store.step(path)
    return bool(call and record and record.is_over and store.blobs.load(call.result) != value)


def replace_result(store: RunStore, path: str, value: Any, answer: AnswerRecord) -> None:
    check_size(value, "value")
    if not (run := store.run()).is_over:
        cause = f"run '{run.id}' is {run.status}, and may be using the result of step '{path}'"
        raise Conflict(cause, fix="cancel it, then give the new result")
    if not (call := confirmed_calls(store).get(path)):
        raise Conflict(f"no person gave the result of a call in step '{clip(path, 100)}'")
    call.result, call.confirmed_by = store.blobs.save(value), answer.by
    answer.value = call.result
    events = [PersonAnswered(path, **dict(answer), kind="new_result"), settlement.called(call)]
    try:
        store.save(call, *_to_redo(store, call), events=events)
    except VersionConflict as beaten:
        raise Conflict(f"step '{path}' has just changed", fix="look at it again") from beaten


def ask_again(store: RunStore) -> None:
    """Where a step failed on such a result, a resume would otherwise only fail in the same way."""
    confirmed = confirmed_calls(store)
    for reader in store.all_steps() if confirmed else []:
        for source in _read_and_failed_on(store, reader):
            for path in [path for path in confirmed if contains(source, path)]:
                call = confirmed.pop(path)
                call.state = "unknown"
                who = reader.path or "the run"
                call.error = f"{who} failed on the result that was given for it"
                store.save(call, *_to_redo(store, call))


def _read_and_failed_on(store: RunStore, record: StepRecord) -> list[str]:
    error = record.result.error if record.result and record.status == "failed" else None
    if not error or error.step != record.path or error.code not in _FROM_A_BAD_VALUE:
        return []
    assignment = store.blobs.load_as(Assignment, record.assignment)
    names = steps_in([*assignment.step.templates().values()])
    own_result = [record.path] if record.kind == "workflow" else []
    return [*own_result, *(assignment.steps[n].source for n in names if n in assignment.steps)]


def _to_redo(store: RunStore, call: CallRecord) -> list[StepRecord]:
    lineage = Lineage.find(store, call.claim.step) if call.claim else None
    records = lineage.records[1:] if lineage else []
    for record in records:
        record.must_redo = True
    return records
