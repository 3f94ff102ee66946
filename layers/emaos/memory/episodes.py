"""What was tried and how it ended: plans, a critic's feedback, and people's corrections."""

import re
from collections.abc import Iterator, Sequence

from emaos.base.encoding import clip, to_text
from emaos.engine.job import StepJob
from emaos.memory import words
from emaos.memory.entries import CUE_LENGTH, MAX_LESSON_LENGTH, PLAN, entry_id, step_tag
from emaos.store.memories import Entry, Source
from emaos.store.records import CONSENT

CORRECTED = "a person corrected an earlier result"
OWN_WORDS = 4
"""A task with fewer words outside its expressions could ask for anything."""
_OWN_FAULTS = ("invalid_output", "invalid_plan", "loop_detected", "tool_error", "truncated")


def of(job: StepJob, source: Source) -> list[Entry]:
    """From a step that has ended."""
    return [*_feedback(job, source), *_plan(job, source), *_corrections(job, source)]


def lesson(
    text: str, outcome: str, source: Source, cue: str, step_tags: Sequence[str] = ()
) -> Entry:
    cue = cue[:CUE_LENGTH]
    return Entry(
        id=entry_id(text, cue, step_tags),
        kind="episodic",
        text=clip(text, MAX_LESSON_LENGTH),
        outcome=outcome,
        sources=[source],
        cue=cue,
        tags=list(step_tags),
    )


def task_tags(job: StepJob) -> list[str]:
    """A step whose author wrote what it does is similar to itself, whatever its input."""
    task = "" if job.assignment.overrides.brief else job.step.task or ""
    is_fixed = len(words.terms(re.sub(r"(?s)\$\{\{.*?\}\}", " ", task))) >= OWN_WORDS
    return [step_tag(job.run.workflow, job.record.path, task)] if is_fixed else []


def _feedback(job: StepJob, source: Source) -> Iterator[Entry]:
    record = job.record
    error = record.result and record.result.error
    if error and record.kind == "agent" and error.code in _OWN_FAULTS and not error.interrupted:
        outcome = f"a similar step failed as {error.code}"
        yield lesson(error.message, outcome, source, job.brief.text)
    if not record.feedback or (error and error.code != "rejected"):
        return
    ending = "no later one was accepted" if error else "a later one was accepted"
    has_no_task = not (record.is_leaf or job.brief.text)
    step_tags = [step_tag(job.run.workflow, record.path)] if has_no_task else task_tags(job)
    for text in dict.fromkeys(feedback.text for feedback in record.feedback):
        outcome = f"a critic rejected an answer with this feedback, and {ending}"
        entry = lesson(text, outcome, source, job.brief.text, step_tags)
        # One step may hear the same on any number of inputs, and that is one lesson.
        yield entry.model_copy(update={"id": entry_id(text, step_tags)}) if step_tags else entry


def _plan(job: StepJob, source: Source) -> Iterator[Entry]:
    record = job.record
    error = record.result and record.result.error
    if not record.pattern.is_planned or (error and error.interrupted):
        return
    planners = sorted(job.store.all_steps(f"{record.path}:planner"), key=lambda p: p.started or 0)
    steps = [
        f"- {step['id']} ({', after '.join([step['agent'], *step['depends_on']])}): {step['task']}"
        for planner in planners
        if planner.origin and planner.origin.parent == record.path
        if planner.origin.epoch == record.epoch and planner.status == "complete" and planner.result
        for step in job.blobs.load(planner.result.output)["steps"]
    ]
    if steps:
        ending = f"failed as {error.code}" if error else "left work undone"
        outcome = f"this plan {'worked' if record.status == 'complete' else ending}"
        text = "\n".join([f"Task: {clip(job.brief.text, 300)}", *steps])
        yield lesson(text, outcome, source, job.brief.text).model_copy(update={"tags": [PLAN]})


def _corrections(job: StepJob, source: Source) -> Iterator[Entry]:
    """An approval corrects the steps that it follows; any other answer, its own step."""
    record = job.record
    before = [result.source for result in job.assignment.steps.values()]
    paths = before if record.kind == "approval" else [record.path]
    for key, answer in record.answers.items():
        has_value = answer.value and key.startswith(CONSENT)
        value = f"The value given: {to_text(job.blobs.load(answer.value))}" if has_value else ""
        if value or (answer.comment.strip() and not answer.approved):
            asked = job.brief.text and f"Asked: {clip(job.brief.text, 200)}"
            yield lesson(
                "\n".join(filter(None, [asked, answer.comment, value])),
                CORRECTED if answer.approved else "a person declined an earlier result",
                Source(name=f"{answer.by}, in {source.name}", date=source.date),
                job.brief.text,
                [step_tag(job.run.workflow, path) for path in paths],
            )
