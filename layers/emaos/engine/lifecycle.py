"""The changes that a step's record goes through: produced, rejected, waiting, ended."""

import contextlib
import time
from typing import Any

from emaos.encoding import clip
from emaos.engine import ahead, cache, outcomes, scheduler, waiting
from emaos.engine.dispatch import first_role, restart
from emaos.engine.job import Job
from emaos.errors import Interrupted, StepFailure
from emaos.models.accounts import reconcile
from emaos.store.events import Event
from emaos.store.records import ROOT, Feedback, Question, Result, RunRecord
from emaos.store.run_store import RunStore, Superseded
from emaos.tools.settlement import settle

FEEDBACK_LENGTH = 8000


def produce(job: Job, result: Result) -> str:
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


def needs_judging(job: Job) -> bool:
    return bool(job.critic or validated_class(job))


def validated_class(job: Job) -> str | None:
    """The output's pydantic class, if it has validators that JSON Schema cannot stand in for."""
    output = job.output if job.record.kind == "agent" else None
    is_class = isinstance(output, str) and job.definition.catalog.classes[output].has_validators
    return str(output) if is_class else None


def reject(job: Job, feedback: str, attempts: int, **details: Any) -> str:
    record = job.record
    assert record.result
    details |= {"attempt": record.attempts, "feedback": clip(feedback, FEEDBACK_LENGTH)}
    job.unsaved.append(Event("step.rejected", record.path, details))
    entry = Feedback(text=details["feedback"], output=record.result.output)
    record.feedback = [*record.feedback, entry][-20:]
    record.rejections += 1
    ahead.discard_dependants(job)
    if record.rejections >= attempts:
        raise StepFailure("rejected", f"rejected in all {attempts} attempts; last: {feedback}")
    record.stage, record.answers = "produce", {}
    record.take, record.life, record.attempts = (
        record.take + 1,
        record.life + 1,
        record.attempts + 1,
    )
    if record.kind != "supervisor":  # A supervisor keeps its findings.
        record.edition += 1
    return _go_on(job)


def _go_on(job: Job) -> str:
    """A leaf stays in the step machine. A pattern moves between that and its own."""
    if job.record.is_leaf:
        job.save()
        return first_role(job.record, job.assignment)
    job.save(restart(job.store, job.record))
    return "done"


def fail(job: Job, failure: StepFailure) -> str:
    if job.record.ahead and failure.code in ("budget_exceeded", "internal_error"):
        ahead.park(job, None)  # It may well succeed when its turn comes.
        return "done"
    if job.record.stage == "criticise":
        ahead.discard_dependants(job)
    return end(job, outcomes.failed(job.store, job.record, job.assignment, failure))


def end(job: Job, result: Result, **details: Any) -> str:
    record = job.record
    if record.ahead:
        ahead.park(job, result, **details)
        cache.keep(job, result)  # Right for what it was given, whatever becomes of that.
        return "done"
    record.status, record.result, record.ended = result.status, result, time.time()
    record.awaiting = record.question = None
    if record.path == ROOT:
        _finish_run(job, result)
    else:
        job.save(outcomes.ending_event(record, **details))
        follow_up(job)
        cache.keep(job, result)
    return "done"


def follow_up(job: Job) -> None:
    scheduler.hand_on(job.store, job.record)
    ahead.start_dependants(job)
    take_stock(job.store)


def _finish_run(job: Job, result: Result) -> None:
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


def ask(job: Job, question: Question) -> None:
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
    take_stock(job.store)


def take_stock(store: RunStore) -> None:
    """If only questions are left, the run waits, unless no answer could save it."""

    def note(run: RunRecord) -> None:
        asking = waiting.only_questions(store) if run.status == "running" and run.has_asked else []
        doomed = [front for front in asking if front.doomed_by]
        if asking and not doomed:
            run.status, run.waiting_since = "waiting", time.time()
            store.save(run, events=[Event("run.waiting")])
        for front in doomed:
            cause = store.step(str(front.doomed_by))
            assert cause and cause.result and cause.result.error
            front.record.on_failure = "fail"
            failure = Interrupted(cause.result.error.code, f"withdrawn, since {cause.path} failed")
            with contextlib.suppress(Superseded):
                job = Job.outside(store, front.record)
                job.record.generation += 1
                fail(job, failure)

    store.change_run(note)
