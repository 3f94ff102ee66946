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
from emaos.engine.ticket import Route
from emaos.engine.tool_calls.settlement import settle
from emaos.store import events
from emaos.store.paths import ROOT
from emaos.store.records import Feedback, QuestionRecord, Result, RunRecord
from emaos.store.run_store import RunStore, VersionConflict

FEEDBACK_LENGTH = 8000


def produce(job: StepJob, result: Result) -> Route:
    """An attempt has a result. Like the others here, returns the machine's next route."""
    record = job.record
    record.result, record.awaiting = result, None
    if result.status == "skipped":
        return end(job, result)
    job.check_time()
    if record.path != ROOT:
        made = events.StepCompleted(record.path, attempt=record.attempts, status=result.status)
        made.output = result.output
        job.unsaved.append(made)
    if not (job.critic or validated_class(job)):
        return end(job, result)
    record.stage = "criticise"
    return _go_on(job)


def validated_class(job: StepJob) -> str | None:
    """The output's pydantic class, if it has validators that JSON Schema cannot stand in for."""
    output = job.output if job.record.kind == "agent" else None
    is_class = isinstance(output, str) and job.definition.catalog.classes[output].has_validators
    return str(output) if is_class else None


def reject(job: StepJob, feedback: str, attempts: int, score: float) -> Route:
    record, text = job.record, clip(feedback, FEEDBACK_LENGTH)
    assert record.result
    rejected = events.StepRejected(record.path, score=score, attempt=record.attempts, feedback=text)
    job.unsaved.append(rejected)
    record.feedback = [*record.feedback, Feedback(text=text, output=record.result.output)][-20:]
    record.rejections += 1
    speculation.discard_dependants(job)
    if record.rejections >= attempts:
        raise StepFailure("rejected", f"rejected in all {attempts} attempts; last: {feedback}")
    record.stage, record.answers = "produce", {}
    record.epoch, record.attempts = record.epoch + 1, record.attempts + 1
    if not record.pattern.keeps_children:
        record.first_epoch = record.epoch
    return _go_on(job)


def _go_on(job: StepJob) -> Route:
    """A leaf stays in the step machine. A pattern moves between that and its own."""
    if job.record.is_leaf:
        job.save()
        return first_role(job.record, job.assignment)
    job.save(restart(job.store, job.record))
    return Route.DONE


def fail(job: StepJob, failure: StepFailure) -> Route:
    if job.record.speculation and failure.code in ("budget_exceeded", "internal_error"):
        speculation.park(job, None)  # It may well succeed when its turn comes.
        return Route.DONE
    if job.record.stage == "criticise":
        speculation.discard_dependants(job)
    return end(job, outcomes.failed(job.store, job.record, job.assignment, failure))


def end(job: StepJob, result: Result, **verdict: Any) -> Route:
    if job.record.speculation:  # It ends when its turn comes.
        speculation.park(job, result, **verdict)
    elif job.record.path == ROOT:
        outcomes.close(job.record, result)
        _finish_run(job, result)
    else:
        job.save(outcomes.close(job.record, result, **verdict))
        follow_up(job)
    caching.keep(job, result)  # Right for what it was given, whatever becomes of that.
    return Route.DONE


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
        usage = job.ledger.usage()
        finished = events.RunFinished(status=run.status, output=result.output, usage=usage)
        if result.error:
            finished.code, finished.message = result.error.code, result.error.message
        job.save(finished, records=[run])

    job.store.change_run(finish)


def ask(job: StepJob, question: QuestionRecord) -> None:
    record = job.record
    if record.question == question:
        return
    if not job.run.has_asked:
        job.store.change_run(lambda run: job.store.save(run.model_copy(update={"has_asked": True})))
    record.status, record.question, record.awaiting = "waiting", question, None
    asked = events.StepWaiting(
        record.path, kind=question.kind, prompt=question.prompt, details=question.details
    )
    asked.code = question.kind if question.kind == "outcome_unknown" else None
    job.save(asked)
    job.store.announce()
    update_run_status(job.store)


def update_run_status(store: RunStore) -> None:
    """If only questions are left, the run waits, unless no answer could save it."""

    def note(run: RunRecord) -> None:
        asking = waiting.only_questions(store) if run.status == "running" and run.has_asked else []
        doomed = [active for active in asking if active.doomed_by]
        if asking and not doomed:
            run.status, run.waiting_since = "waiting", time.time()
            store.save(run, events=[events.RunWaiting()])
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
