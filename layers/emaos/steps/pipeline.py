"""Stages in order, each handed the one before it whole or as a summary.

Several stages start as one batch, so that each can run ahead of its predecessor's critic. The batch
ends early at a stage that is skipped or must be summarised. The ticket's `turn` is the stage at
which the next batch starts.
"""

from typing import Literal

from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff
from emaos.engine.batch import stops
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.providers.markup import section
from emaos.spec.checker import Checker
from emaos.spec.expressions import steps_in
from emaos.spec.format import Agent, Pattern, Step, Steps
from emaos.spec.models import Tokens
from emaos.steps import roles
from emaos.steps.kind import Kind, Phase
from emaos.store.records import Result, Stop

LONGEST_CHAIN = 25
SHARE = 5
"""A summary is about one part in this many."""
CHARACTERS_A_TOKEN = 4
SHORTEST = {"compress": 200, "auto": 8000}
"""Below this, `auto` could save only a fraction of a cent, and would lose a call's time."""
_DUTY = (
    "Summarise the input in about {words} words, for a colleague who must carry on from it. Keep "
    "names, figures and conclusions exactly as written. Add nothing. Reply with the summary alone."
)


class Pipeline(Pattern):
    is_ordered = True

    stages: Steps
    handoff: Literal["auto", "compress", "full"] = "auto"

    def inner(self) -> list[Step]:
        return self.stages


def check(step: Step, here: Checker) -> None:
    here.at("pipeline", "stages").graph(step.inner(), in_order=True)


def run_stages(job: StepJob) -> Route:
    stages, turn = Pipeline.of(job.step).stages, job.ticket.turn
    chain = [_link(job, index) for index in range(turn, min(turn + LONGEST_CHAIN, len(stages)))]
    chain[0].handoffs = _handed_over(job, turn) if turn else None
    needed = {need for child in chain for need in child.needs}
    earlier = children.ended_children(job, needed & {stage.id for stage in stages[:turn]})
    steps = job.assignment.steps | {name: children.result(r) for name, r in earlier.items()}
    schedule = Schedule(context=job.child_context(steps=steps), children=chain)
    return children.gather(job, f"stage-{turn}", schedule)


def _link(job: StepJob, index: int) -> Child:
    stages = Pipeline.of(job.step).stages
    stage = stages[index]
    if index:
        stage = stage.model_copy(update={"depends_on": [stages[index - 1].id, *stage.depends_on]})
    return Child(name=stage.id, step=stage, stop=Stop(characters=_summarised_from(job, index)))


def _summarised_from(job: StepJob, index: int) -> int | None:
    """The length from which this stage's text is summarised for the next, if it ever is."""
    pipeline = Pipeline.of(job.step)
    done, *following = pipeline.stages[index : index + 2]
    if pipeline.handoff == "full" or not following or not _reads_handoff(following[0], done):
        return None
    shortest = SHORTEST[pipeline.handoff]
    is_wanted = pipeline.handoff == "compress" or _summary_pays(job, following[0], shortest)
    return shortest if is_wanted else None


def hand_over(job: StepJob) -> Route:
    stages = Pipeline.of(job.step).stages
    turn = job.ticket.turn + children.count_ended(job, f"stage-{job.ticket.turn}")
    if turn == len(stages):
        return Route.LAST
    job.ticket.turn, done = turn, stages[turn - 1]
    record = children.ended_children(job, [done.id])[done.id]
    result = children.result(record)
    if result.status == "skipped" or not stops(job.store, record, result):
        return Route.ENDED
    text = job.blobs.load(result.output)
    duty = _DUTY.format(words=max(10, len(text.split()) // SHARE))
    agent = Agent(instructions=duty, max_tokens=max(1024, len(text) // CHARACTERS_A_TOKEN // 2))
    brief = Brief(text=section("input", text))
    # If it fails, the next stage simply gets the original.
    summariser = roles.role(_summary(done), agent, brief, [], "continue", summarises=result.output)
    return roles.run(job, summariser, feedback=[])


def conclude(job: StepJob) -> Route:
    stages = Pipeline.of(job.step).stages
    names = [stage.id for stage in stages]
    records = children.ended_children(job, names)
    missing = children.shortfall(records.values())
    output = children.output(job, records[names[-1]])
    result = children.concluded(job, output, missing, records.values(), stages)
    return lifecycle.produce(job, result)


def _summary(stage: Step) -> str:
    return f":summary-{stage.id}"


def _handed_over(job: StepJob, turn: int) -> list[Handoff]:
    """The latest stage that was not skipped; before any, what the pipeline itself was handed."""
    for stage in reversed(Pipeline.of(job.step).stages[:turn]):
        found = children.ended_children(job, [stage.id, _summary(stage)])
        if found[stage.id].status != "skipped":
            summary: Result | None = found[_summary(stage)].result if len(found) == 2 else None
            shorter = summary.output if summary and summary.status == "complete" else None
            return [Handoff(result=children.result(found[stage.id]), summary=shorter)]
    return job.assignment.handoffs


def _reads_handoff(stage: Step, previous: Step) -> bool:
    quotes_it = previous.id in steps_in([*stage.templates().values()])
    is_read = stage.kind not in ("tool", "approval", "workflow")
    return is_read and stage.context == "handoff" and not quotes_it


def _summary_pays(job: StepJob, stage: Step, characters: int) -> bool:
    models, agent = job.definition.models, job.workflow.agents.get(str(stage.agent))
    readers = [(stage.model or (agent.model if agent else ["smart"]))[0]]
    readers *= 2 if agent and agent.tools else 1  # A second turn reads it all again.
    critic = stage.critic or (agent and agent.critic)
    readers += [critic.model] if critic and critic.rubric else []
    whole = characters // CHARACTERS_A_TOKEN
    saved = sum(models[name].price.of(Tokens(input=whole - whole // SHARE)) for name in readers)
    return saved > models["fast"].price.of(Tokens(input=whole, output=whole // SHARE))


PHASES = [
    Phase("Run stages", run_stages, then=hand_over),
    Phase("Hand over", hand_over, then=run_stages, routes={Route.LAST: conclude}),
    Phase("Conclude", conclude),
]
KIND = Kind("pipeline", check, PHASES, Pipeline)
