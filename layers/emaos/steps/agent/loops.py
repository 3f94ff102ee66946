"""Guards against going round in circles: a hint the third time, and a failure the fifth."""

from collections.abc import Sequence
from itertools import takewhile

from emaos.base.encoding import clip, digest, to_text
from emaos.base.errors import StepFailure
from emaos.engine.job import StepJob
from emaos.spec.catalog import ToolSpec
from emaos.steps.agent import delegation
from emaos.steps.agent.tool_uses import ToolUse
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRequest

HINT_AT, FAIL_AT = 3, 5

Specs = dict[str, ToolSpec]


def check_result(use: ToolUse, before: Sequence[ToolUse], specs: Specs) -> str:
    """One agent making the same call, and getting the same result."""
    name = use.call.name
    if name in specs and specs[name].polling:
        return ""
    times = 1 + sum(other.text == use.text and _is_same(other, use) for other in before)
    return _verdict(times, f"{name} gave the same result {times} times for the same arguments")


def check_side_effect(use: ToolUse, before: Sequence[ToolUse], specs: Specs) -> str:
    """This cannot wait for the result: each of five equal payments has a receipt of its own."""
    name = use.call.name
    if not _acts(use, specs) or (name in specs and specs[name].polling):
        return ""

    def changed_something(other: ToolUse) -> bool:
        is_new = other.occurrence == 1 and other.call.name != name
        return is_new and _acts(other, specs) and not other.is_error

    since = takewhile(lambda other: not changed_something(other), reversed(before))
    times = 1 + sum(_is_same(other, use) for other in since)
    what = f"{name} was called {times} times with the same arguments, and nothing changed between"
    return _verdict(times, what)


def _is_same(one: ToolUse, other: ToolUse) -> bool:
    return (one.call.name, one.call.arguments) == (other.call.name, other.call.arguments)


def _acts(use: ToolUse, specs: Specs) -> bool:
    spec = specs.get(use.call.name)
    return not spec.read_only if spec else use.call.name == delegation.NAME


def check_edits(job: StepJob, request: CallRequest) -> str:
    """Any agents of the run undoing each other's edits to one resource."""
    spec = job.definition.catalog.tools[request.name]
    fields = list(spec.parameters.get("properties", {}))
    if spec.read_only or spec.polling or len(fields) < 2:
        return ""
    arguments = request.loaded(job.blobs)
    resource = arguments.get(spec.resource or fields[0])
    edit = f"{request.id}:{digest(spec.name, arguments)[:12]}"
    edits = CallStore(job.store).note_edit(resource, edit)
    contents = [entry.partition(":")[2] for entry in edits[: edits.index(edit) + 1]][::-1]
    swings = 2
    while (
        swings < len(contents) and contents[swings] == contents[swings - 2] != contents[swings - 1]
    ):
        swings += 1
    what = f"{clip(to_text(resource), 100)} was edited back and forth {swings} times"
    return _verdict(swings, what)


def _verdict(times: int, what: str) -> str:
    if times >= FAIL_AT:
        fix = "tell the agent when to give up, or mark the tool polling=True if this is meant"
        raise StepFailure("loop_detected", f"{what}; {fix}")
    hint = f"[You seem to be in a loop: {what}. Do something different, or give your answer.]"
    return hint if times >= HINT_AT else ""
