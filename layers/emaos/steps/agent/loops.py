"""Guards against going round in circles: a hint the third time, and a failure the fifth."""

from emaos.base.encoding import clip, digest, to_text
from emaos.base.errors import StepFailure
from emaos.engine.job import StepJob
from emaos.providers.messages import Call
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRequest

HINT_AT, FAIL_AT = 3, 5


def check_repeats(call: Call, occurrence: int) -> str:
    """One agent making the same call again."""
    what = f"{call.name} was called {occurrence} times with the same arguments"
    return _verdict(occurrence, what)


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
        raise StepFailure("loop_detected", what)
    hint = f"[You seem to be in a loop: {what}. Do something different, or give your answer.]"
    return hint if times >= HINT_AT else ""
