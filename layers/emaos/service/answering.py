"""A person's answer to a waiting step."""

from collections.abc import Collection
from typing import Any

from emaos.base.encoding import clip, to_json
from emaos.base.errors import Conflict, Forbidden, NotFound, UserError
from emaos.engine import waiting
from emaos.engine.dispatch import restart
from emaos.engine.tool_calls.migration import index_calls
from emaos.service.inputs import check_size
from emaos.spec.schemas import violations
from emaos.store.events import PersonAnswered
from emaos.store.records import CONSENT, AnswerRecord, QuestionRecord, RunRecord, StepRecord
from emaos.store.run_store import RunStore

COMMENT_LENGTH = 4000


def answer(
    store: RunStore,
    path: str,
    given: AnswerRecord,
    value: Any,
    groups: Collection[str] | None,
    question_key: str | None = None,
) -> None:
    """`groups` is None for a caller with the stack's own credentials, who may answer anything."""
    if len(given.comment) > COMMENT_LENGTH:
        raise UserError(f"the comment is over {COMMENT_LENGTH:,} characters", fix="shorten it")
    asked = [question_key] if question_key else []

    def record_answer(run: RunRecord) -> None:
        record, question = _waiting_step(store, run, path)
        asked.append(question.key)
        if question.key != asked[0]:
            raise Conflict(f"step '{path}' now asks something else", fix="look at it again")
        if groups is not None and question.group and question.group not in groups:
            raise Forbidden(f"only the group '{question.group}' may answer step '{path}'")
        if value is not None:
            _check_value(question, value)
            given.value = store.blobs.save(value)
        elif given.approved and question.value_required:
            fix = f"give one that fits {clip(to_json(question.value_schema), 300)}"
            cause = f"step '{path}' needs a value with its approval"
            raise UserError(cause, fix=fix, place="value")
        index_calls(store, run)
        run.has_approval |= given.approved and question.kind in CONSENT
        record.answers[question.key] = given
        record.status, record.question = "running", None
        waiting.wake_run(store, run)
        answered = PersonAnswered(
            path,
            **dict(given),
            kind=question.kind,
            question=question.key,
            prompt=question.prompt,
            details=question.details,
        )
        store.save(run, record, events=[answered, restart(store, record)])

    store.change_run(record_answer)
    store.announce()


def _step(store: RunStore, path: str) -> StepRecord | None:
    return store.step(path) if 0 < len(path.encode()) < 1000 else None


def _waiting_step(store: RunStore, run: RunRecord, path: str) -> tuple[StepRecord, QuestionRecord]:
    record = _step(store, path)
    if record and record.question and not run.is_over and not record.is_overdue:
        return record, record.question
    others = [a.record.path for a in waiting.active_steps(store) if a.record.question]
    fix = f"waiting now: {', '.join(others[:10])}" if others else f"the run is {run.status}"
    if not record:
        raise NotFound(f"run '{run.id}' has no step '{clip(path, 100)}'", fix=fix)
    state = "has timed out" if record.question and record.is_overdue else f"is {record.status}"
    raise Conflict(f"step '{path}' {state}, and is not waiting for an answer", fix=fix)


def _check_value(question: QuestionRecord, value: Any) -> None:
    check_size(value, "value")
    if question.value_schema is None and question.kind != "outcome_unknown":
        raise UserError("this step takes no value", fix="give its approval an 'output' schema")
    if problems := violations(value, question.value_schema or {}, "value"):
        raise UserError("; ".join(problems), fix="give a value that fits the step's schema")
