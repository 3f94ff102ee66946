"""The changes that a step's record goes through: produced, rejected, waiting, ended."""

import contextlib
import time
from typing import Any

from emaos.base.encoding import clip
from emaos.base.errors import Interrupted, StepFailure
from emaos.engine import caching, outcomes, scheduler, speculation, waiting
from emaos.engine.dispatch import first_role, restart
from emaos.engine.job import StepJob
from emaos.engine.reconciling import reconcile
from emaos.engine.tool_calls.settlement import settle
from emaos.store.events import Event
from emaos.store.records import ROOT, Feedback, QuestionRecord, Result, RunRecord
from emaos.store.run_store import RunStore, VersionConflict

FEEDBACK_LENGTH = 8000


def produce(job: StepJob, result: Result) -> str:
    """An attempt has a result. Like the others here, returns the machine's next route."""
    record = job.record
    record.result, record.awaiting = result, None
    if result.status == "skipped":
        return end(job, result)
    job.check_time()
    if record.path != ROOT:
        details = {"attempt": record.attempts, "status": result.status, "output": result.output}
        job.unsaved.append(Event("step.completed", record.path, details))
    if not needs_judging(job):
        return end(job, result)
    record.stage = "criticise"
    return _go_on(job)


def needs_judging(job: StepJob) -> bool:
    return bool(job.critic or validated_class(job))


def validated_class(job: StepJob) -> str | None:
    """The output's pydantic class, if it has validators that JSON Schema cannot stand in for."""
    output = job.output if job.record.kind == "agent" else None
    is_class = isinstance(output, str) and job.definition.catalog.classes[output].has_validators
    return str(output) if is_class else None


def reject(job: StepJob, feedback: str, attempts: int, **details: Any) -> str:
    record = job.record
    assert record.result
    details |= {"attempt": record.attempts, "feedback": clip(feedback, FEEDBACK_LENGTH)}
    job.unsaved.append(Event("step.rejected", record.path, details))
    entry = Feedback(text=details["feedback"], output=record.result.output)
    record.feedback = [*record.feedback, entry][-20:]
    record.rejections += 1
    speculation.discard_dependants(job)
    if record.rejections >= attempts:
        raise StepFailure("rejected", f"rejected in all {attempts} attempts; last: {feedback}")
    record.stage, record.answers = "produce", {}
    record.journal_id, record.epoch, record.attempts = (
        record.journal_id + 1,
        record.epoch + 1,
        record.attempts + 1,
    )
    if record.kind != "supervisor":  # A supervisor keeps its findings.
        record.first_epoch += 1
    return _go_on(job)


def _go_on(job: StepJob) -> str:
    """A leaf stays in the step machine. A pattern moves between that and its own."""
    if job.record.is_leaf:
        job.save()
        return first_role(job.record, job.assignment)
    job.save(restart(job.store, job.record))
    return "done"


def fail(job: StepJob, failure: StepFailure) -> str:
    if job.record.speculation and failure.code in ("budget_exceeded", "internal_error"):
        speculation.park(job, None)  # It may well succeed when its turn comes.
        return "done"
    if job.record.stage == "criticise":
        speculation.discard_dependants(job)
    return end(job, outcomes.failed(job.store, job.record, job.assignment, failure))


def end(job: StepJob, result: Result, **details: Any) -> str:
    record = job.record
    if record.speculation:
        speculation.park(job, result, **details)
        caching.keep(job, result)  # Right for what it was given, whatever becomes of that.
        return "done"
    record.status, record.result, record.ended = result.status, result, time.time()
    record.awaiting = record.question = None
    if record.path == ROOT:
        _finish_run(job, result)
    else:
        job.save(outcomes.ending_event(record, **details))
        follow_up(job)
        caching.keep(job, result)
    return "done"


def follow_up(job: StepJob) -> None:
    scheduler.hand_on(job.store, job.record)
    speculation.start_dependants(job)
    update_run_status(job.store)


def _finish_run(job: StepJob, result: Result) -> None:
    reconcile(job.store, everything=True)
    settle(job.store, job.run)

    def finish(run: RunRecord) -> None:
        stored = job.store.step(ROOT)
        if run.is_over or not stored or stored.version != job.record.version:
            return
        assert result.status != "pending" and result.status != "skipped"
        run.status, run.result, run.finished = result.status, result, time.time()
        details: dict[str, Any] = {"status": run.status, "output": result.output}
        details["usage"] = job.ledger.usage()
        if result.error:
            details |= {"code": result.error.code, "message": result.error.message}
        job.save(Event("run.finished", None, details), records=[run])

    job.store.change_run(finish)


def ask(job: StepJob, question: QuestionRecord) -> None:
    record = job.record
    if record.question == question:
        return
    if not job.run.has_asked:
        job.store.change_run(lambda run: job.store.save(run.model_copy(update={"has_asked": True})))
    record.status, record.question, record.awaiting = "waiting", question, None
    details = {"kind": question.kind, "prompt": question.prompt, "details": question.details}
    if question.kind == "outcome_unknown":
        details["code"] = "outcome_unknown"
    job.save(Event("step.waiting", record.path, details))
    job.store.announce()
    update_run_status(job.store)


def update_run_status(store: RunStore) -> None:
    """If only questions are left, the run waits, unless no answer could save it."""

    def note(run: RunRecord) -> None:
        asking = waiting.only_questions(store) if run.status == "running" and run.has_asked else []
        doomed = [active for active in asking if active.doomed_by]
        if asking and not doomed:
            run.status, run.waiting_since = "waiting", time.time()
            store.save(run, events=[Event("run.waiting")])
        for active in doomed:
            cause = store.step(str(active.doomed_by))
            assert cause and cause.result and cause.result.error
            active.record.on_failure = "fail"
            failure = Interrupted(cause.result.error.code, f"withdrawn, since {cause.path} failed")
            with contextlib.suppress(VersionConflict):
                job = StepJob.outside(store, active.record)
                job.record.generation += 1
                fail(job, failure)

    store.change_run(note)
