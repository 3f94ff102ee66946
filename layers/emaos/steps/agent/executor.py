"""The executor: runs one agent on its task."""

import re
from typing import Any

from emaos.engine import caching, lifecycle
from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.steps.agent import earlier, prompt
from emaos.steps.agent.conversation import Conversation
from emaos.steps.agent.overflow import Overflow
from emaos.steps.agent.tool_uses import flags, never_made
from emaos.steps.agent.toolbox import Toolbox
from emaos.store.records import INLINE_TRACE_BYTES, LISTED, Result

_EARLIER = {"made_in_an_earlier_attempt": True}
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


def execute(job: StepJob) -> Route:
    if held_back := job.held_back(job.agent.tools):
        return lifecycle.produce(job, held_back)
    if cached := caching.look_up(job):
        return lifecycle.produce(job, cached)
    schema = None if job.output is None else job.definition.schema_of(job.output)
    original = job.blobs.load(job.assignment.overrides.summarises)
    options = {"examine": lambda summary: _faults_of(summary, original)} if original else {}
    return lifecycle.produce(job, work(job, schema=schema, **options))


def work(job: StepJob, **options: Any) -> Result:
    """Hold the agent's conversation, with its tools, and make a result of the answer."""
    ladder = job.step.model or job.agent.model
    model = job.definition.models[ladder[min(len(job.feedback), len(ladder) - 1)]]
    overflow, before = Overflow(model), earlier.of(job)
    message = prompt.opening(job, model, overflow, earlier.note(before))
    handed = [file for handoff in job.assignment.handoffs for file in handoff.result.artifacts]
    toolbox = Toolbox(job, overflow, [*handed, *message.files], before)
    conversation = Conversation(job, "agent", job.agent, model, toolbox=toolbox, **options)
    answer = conversation.answer(message)

    uses = toolbox.uses
    told = message.text.replace(earlier.note(before), "")
    owed = never_made(
        uses, before, job.definition.catalog.tools, f"{job.agent.instructions}\n{told}"
    )
    missing = [f"{job.record.path} is incomplete: {note}" for note in owed]
    result = job.produced(answer, [*missing, *(note for use in uses for note in use.missing)])
    result.is_personal = any(use.is_personal for use in uses) or None
    result.artifacts = [*result.artifacts, *(file for use in uses for file in use.files)][:LISTED]
    result.flags += flags(uses)
    calls = [
        {
            "tool": use.call.name,
            "arguments": use.call.arguments,
            "error" if use.is_error else "result": use.text,
            **(_EARLIER if use.is_replayed else {}),
        }
        for use in uses
        if use.was_made
    ]
    replayed = [(use.call.name, use.call.arguments) for use in uses if use.is_replayed]
    calls[:0] = [  # Or the critic would think that they were never made.
        {"tool": call.tool, "arguments": call.arguments, "result": call.outcome, **_EARLIER}
        for call in before
        if call.has_happened and (call.tool, call.arguments) not in replayed
    ]
    if calls or conversation.reasoning:
        trace = {"reasoning": conversation.reasoning, "calls": calls}
        result.trace = job.blobs.save(trace, INLINE_TRACE_BYTES)
    return result


def _faults_of(summary: str, original: str) -> list[str]:
    prose = re.sub(r"(?m)^\s*\d+[.)]\s", "", summary)  # A list's numbering is no figure.
    known = {figure.replace(",", "") for figure in _FIGURE.findall(original)}
    new = [figure for figure in _FIGURE.findall(prose) if figure.replace(",", "") not in known]
    return [f"the figure {figure} is not in the original" for figure in dict.fromkeys(new)]
