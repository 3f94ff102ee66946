"""One step for each item of a list, and then a merge."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from emaos.base.encoding import clip, to_json, to_text
from emaos.base.errors import StepFailure
from emaos.base.threads import in_parallel
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff
from emaos.engine.batch import Batch
from emaos.engine.job import StepJob
from emaos.engine.outcomes import Inherited
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.engine.vote import tally
from emaos.spec.checker import Checker
from emaos.spec.expressions import ExpressionError, lone_expression, render
from emaos.spec.format import MAX_ITEMS, Pattern, Step
from emaos.spec.gist import gist
from emaos.steps import roles
from emaos.steps.kind import Kind, Phase
from emaos.store.records import ACCEPTED, INLINE_TRACE_BYTES, Result, StepRecord
from emaos.store.run_store import RunStore

HANDOFF_OVERHEAD = 400
MAX_RUNNING_COUNT = 500
"""A vote's running count is kept in one row, which must stay small."""
_DUTY = (
    "Combine the handoffs into one answer. Keep every distinct finding and figure, say where "
    "they conflict, and name anything that is missing. Add no facts of your own."
)


class FanOut(Pattern):
    has_items = True

    over: list[Any] | str
    step: Step
    max_concurrent: int = Field(5, ge=1, le=1000)
    merge: Literal["list", "concat", "vote", "synthesize"] = "list"
    model: str = "smart"
    """The model that `merge: synthesize` uses."""
    on_failure: Literal["fail", "partial"] = "fail"
    min_success: int | None = Field(None, ge=0)
    """The fewest items that must succeed. Setting it lets the others fail."""

    def inner(self) -> list[Step]:
        return [self.step]

    def templates(self) -> dict[str, Any]:
        return {"over": self.over}


def check(step: Step, here: Checker) -> None:
    fan_out, here = FanOut.of(step), here.at("fan_out")
    if isinstance(fan_out.over, str) and not lone_expression(fan_out.over):
        fix = "give a list, or one ${{ }} expression"
        raise here.at("over").error("'over' is text, not a list", fix)
    if isinstance(fan_out.over, list) and len(fan_out.over) > MAX_ITEMS:
        raise here.at("over").error(f"over {MAX_ITEMS:,} items", "split the list")
    here.at("model").models(fan_out.model)
    replace(here, has_item=True, depth=here.depth + 1).at("step").step(fan_out.step)


def run(job: StepJob) -> Route:
    fan_out = FanOut.of(job.step)
    step = fan_out.step
    may_fail = fan_out.on_failure == "partial" or fan_out.min_success is not None
    if may_fail and step.on_failure == "fail":
        step = step.model_copy(update={"on_failure": "partial"})
    items = _items(job)
    may_stop_early = fan_out.merge == "vote" and len(items) <= MAX_RUNNING_COUNT
    was_rejected = bool(job.record.feedback and job.draft)
    schedule = Schedule(
        context=job.child_context(),
        children=[Child(name="item", step=step)],
        items=items,
        has_draft_per_item=(was_rejected and fan_out.merge == "list") or None,
        quorum=(fan_out.min_success or 0) if may_stop_early else None,
        limit=fan_out.max_concurrent,
    )
    if job.record.epoch > 1 or job.run.forked_from:
        schedule.keep_keys_of(_earlier_schedules(job))
    return children.gather(job, "items", schedule)


def _earlier_schedules(job: StepJob) -> Iterator[Schedule]:
    """The latest first, and on through the runs that this one forks."""
    store = job.store
    while run := store.find_run():
        yield from (batch.schedule for batch in reversed(Batch.all(store, job.record.path)))
        if not run.forked_from:
            return
        store = RunStore(store.deployment, store.tenant, run.forked_from)


def merge(job: StepJob) -> Route:
    fan_out, items = FanOut.of(job.step), {str(n): gist(item) for n, item in enumerate(_items(job))}
    names = list(items)
    records = children.ended_children(job, names)
    done = {n: children.result(r) for n, r in records.items() if r.status in ACCEPTED}
    refs = {n: result.output for n, result in done.items() if fan_out.merge != "synthesize"}
    outputs = dict(zip(refs, in_parallel(job.blobs.load, refs.values()), strict=True))
    in_order = [outputs.get(name) for name in names]
    if fan_out.merge == "list" and any(record.status == "failed" for record in records.values()):
        job.record.result = job.produced(in_order)  # Stays readable if the step now fails.
    missing = children.shortfall(records.values())
    _require_enough(fan_out, records, len(done))

    output: Any
    labels: list[tuple[str, int | None]] = []
    if fan_out.merge == "synthesize":
        ran = [_for(items[name], r) for name, r in records.items() if r.status != "skipped"]
        output, more = _synthesis(job, ran)
        missing += more
    elif fan_out.merge == "concat":
        texts = {name: to_text(output) for name, output in outputs.items() if output is not None}
        output, labels = "\n\n".join(texts.values()), [(items[n], len(texts[n])) for n in texts]
    elif fan_out.merge == "list":
        output, labels = in_order, [(item, None) for item in items.values()]
    else:
        output = tally(outputs.values())
    result = children.concluded(job, output, missing, records.values(), [])
    result.items = job.blobs.save(labels, INLINE_TRACE_BYTES) if labels else None
    if fan_out.merge == "vote" and "tied" in output:
        result.flags.append("the vote is tied, so there is no winner")
    return lifecycle.produce(job, result)


def _for(item: str, record: StepRecord) -> Result:
    result = children.result(record)
    task = result.task if item in result.task else f"For {item}: {result.task}"
    return result.model_copy(update={"task": task})


def _items(job: StepJob) -> list[Any]:
    items = render(FanOut.of(job.step).over, job.scope)
    if not isinstance(items, list):
        raise ExpressionError(f"'over' must give a list, and gave {clip(to_json(items), 60)}")
    if len(items) > MAX_ITEMS:
        cause = f"'over' has {len(items):,} items, and {MAX_ITEMS:,} is the most"
        raise StepFailure("invalid_input", f"{cause}; split the list, or nest two fan-outs")
    return items


def _require_enough(fan_out: FanOut, records: dict[str, StepRecord], succeeded: int) -> None:
    if succeeded >= (fan_out.min_success or 0):
        return
    needed = fan_out.min_success
    shortage = f"{succeeded} of {len(records)} items succeeded, and min_success is {needed}"
    try:
        children.raise_first_failure(records.values(), of_any_policy=True)
    except Inherited as first:
        message = f"{shortage}; first: {first.message}"
        raise Inherited(first.cause.model_copy(update={"message": message})) from None
    raise StepFailure("invalid_input", shortage)


def _synthesis(job: StepJob, results: list[Result]) -> tuple[Any, list[str]]:
    """Merge as many results as fit in a prompt, and then the merges, until one is left."""
    fan_out, missing = FanOut.of(job.step), []
    agent = roles.agent_for(job, None, _DUTY, model=[fan_out.model])
    room = job.definition.models[fan_out.model].room
    brief = Brief(text="Write the combined answer.")
    level = 0
    while any(result.status != "failed" for result in results):
        level += 1
        mergers = [
            roles.role(f":merge-{level}-{n}", agent, brief, [Handoff(result=r) for r in group])
            for n, group in enumerate(_groups(results, room))
        ]
        context, limit = job.child_context(), fan_out.max_concurrent
        schedule = Schedule(context=context, children=mergers, limit=limit)
        children.gather(job, f"merge-{level}", schedule)
        records = children.ended_children(job, (merger.name for merger in mergers)).values()
        missing += children.shortfall(records)
        results = [children.result(record) for record in records]
        if len(results) == 1:
            return job.blobs.load(results[0].output), missing
    return "", missing


def _groups(results: list[Result], room: int) -> Iterator[list[Result]]:
    group: list[Result] = []
    used = 0
    for result in results:
        output = result.output
        size = HANDOFF_OVERHEAD + ((output.size or len(output.text or "")) if output else 0)
        if len(group) >= 2 and used + size > room:  # At least two, so that each round shrinks.
            yield group
            group, used = [], 0
        group.append(result)
        used += size
    yield group


PHASES = [Phase("Run the items", run, then=merge), Phase("Merge", merge, then=merge)]
KIND = Kind("fan_out", check, PHASES, FanOut)
