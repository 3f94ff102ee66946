"""What an agent is shown: memories, handoffs, feedback, and last its task. Nothing else."""

from collections.abc import Iterator
from typing import Any

from emaos.base.encoding import to_text
from emaos.documents.files import File
from emaos.engine.assignment import Handoff
from emaos.engine.job import StepJob
from emaos.memory import asking
from emaos.providers.markup import paragraphs, section
from emaos.providers.messages import SUMMARY, Message, Rejection
from emaos.spec.expressions import describe
from emaos.spec.models import Model
from emaos.steps.agent.overflow import READ, Overflow

SHARED_DRAFT_LENGTH = 2000
_ANOTHER = "Give a different answer that puts this right. Reply with that answer alone."


def opening(job: StepJob, model: Model, overflow: Overflow, earlier_calls: str) -> Message:
    task = job.brief.text if job.brief.text.strip() else "(The task is empty.)"
    given, draft = [asking.opening(job), *handoffs(job, model, overflow)], _draft(job, overflow)
    if draft and _needs_turns(job, model):
        said = paragraphs("That answer was rejected:", *_notes(job.feedback), _ANOTHER)
        text, rejection = paragraphs(*given, task), Rejection(draft=draft, feedback=said)
        return Message(text=text, files=files(job), rejection=rejection)
    whose = "" if job.record.feedback else " at the work that your task is part of"
    feedback = rejected(f"An earlier attempt{whose}", draft, job.feedback)
    return Message(text=paragraphs(*given, feedback, earlier_calls, task), files=files(job))


def rejected(what: str, draft: str, feedback: list[str]) -> str:
    if not feedback:
        return ""
    previous = draft and section("previous_answer", draft)
    return paragraphs(previous, f"{what} was rejected. Put this right:", *_notes(feedback))


def files(job: StepJob) -> list[File]:
    return list({file.sha256: file for file in job.brief.files}.values())


def handoffs(job: StepJob, model: Model, overflow: Overflow) -> list[str]:
    given = job.assignment.handoffs
    texts = [_result_text(job, handoff, overflow) for handoff in given]
    is_whole = job.step.context == "full"
    share = _fair_share([len(text) for text in texts], None if is_whole else model.room)
    return [
        _handoff(job, handoff, overflow.opening(handoff.result.source, text, share))
        for handoff, text in zip(given, texts, strict=True)
    ]


def _result_text(job: StepJob, handoff: Handoff, overflow: Overflow) -> str:
    result = handoff.result
    if handoff.quoted or result.output is None or result.status == "failed":
        return ""
    output, items = job.blobs.load(result.output), job.blobs.load(result.items) or []
    text = describe(output)
    if handoff.summary:
        overflow.texts[result.source] = text
        way = f'call {READ.name} with id "{result.source}", offset 0'
        note = f"[{SUMMARY} Only if it lacks a detail that you need, {way}]"
        return f"{job.blobs.load(handoff.summary)}\n{note}"
    if len(text) > 100 and text in job.brief.text:
        return "\n".join(
            ["[Quoted in the task.]", *(f"{n}. For {i[0]}" for n, i in enumerate(items, 1))]
        )
    return paragraphs(*_by_item(output, items)) if items else text


def _by_item(output: Any, items: list[tuple[str, int | None]]) -> Iterator[str]:
    start = 0
    for position, (item, length) in enumerate(items):
        part = output[position] if length is None else output[start : start + length]
        start += (length or 0) + len("\n\n")
        yield f"For {item}: {'(no result)' if part is None else describe(part)}"


def _fair_share(lengths: list[int], room: int | None) -> int:
    """The length to which the longest texts are cut, so that all together fit."""
    if room is not None:
        for left, length in zip(range(len(lengths), 0, -1), sorted(lengths), strict=True):
            if length * left > room:
                return room // left
            room -= length
    return max(lengths, default=0)


def _handoff(job: StepJob, handoff: Handoff, text: str) -> str:
    result = handoff.result
    lines = [f"Task: {result.task}"] if result.task else []
    lines += [f"Missing: {note}" for note in result.missing]
    lines += [f"Flag: {flag}" for flag in result.flags]
    if job.step.context == "trace" and result.trace:
        lines.append(f"Trace: {to_text(job.blobs.load(result.trace))}")
    return section(
        "handoff",
        paragraphs("\n".join(lines), text),
        source=result.source,
        status="" if result.status == "complete" else result.status,
        confidence="" if result.confidence is None else str(result.confidence),
    )


def _draft(job: StepJob, overflow: Overflow) -> str:
    if not job.feedback or (draft := job.blobs.load(job.draft)) is None:
        return ""
    is_shared = job.assignment.item and not job.record.feedback  # Each would be sent all of it.
    length = min(overflow.part_length, SHARED_DRAFT_LENGTH) if is_shared else overflow.part_length
    return overflow.opening("previous_answer", describe(draft), length)


def _needs_turns(job: StepJob, model: Model) -> bool:
    """A small model copies a draft that is quoted to it, and mends one that it seems to have said.

    With tools, such a turn would show it answering without them.
    """
    has_tools = job.agent.tools or job.agent.given_tools
    return model.provider != "bedrock" and bool(job.record.feedback) and not has_tools


def _notes(feedback: list[str]) -> list[str]:
    return [section("feedback", text) for text in dict.fromkeys(feedback)]
