"""The `delegate` tool: another agent runs as a child step."""

from collections import Counter

from emaos.base.errors import Interrupted
from emaos.documents.files import File
from emaos.engine import children
from emaos.engine.assignment import Brief, Overrides
from emaos.engine.job import StepJob
from emaos.engine.outcomes import Inherited
from emaos.engine.schedule import Child, Schedule
from emaos.providers.messages import Call, ToolDefinition
from emaos.spec.format import Step
from emaos.spec.schemas import object_of
from emaos.store.delegations import Delegations
from emaos.store.paths import child_path
from emaos.store.records import Result

NAME = "delegate"
MAX_DEPTH = 5


def definition(job: StepJob) -> ToolDefinition:
    colleagues = [f"- {name}: {job.workflow.agents[name].summary}" for name in job.agent.delegates]
    about = "\n".join(["Give a colleague a task. They see nothing but that task.", *colleagues])
    agent = {"type": "string", "enum": job.agent.delegates}
    parameters = object_of(agent=agent, task={"type": "string", "minLength": 1})
    return ToolDefinition(name=NAME, description=about, parameters=parameters)


def run(
    job: StepJob, turn: int, earlier: list[Call], calls: list[Call], files: dict[str, File]
) -> list[Result | str]:
    """For each call, the colleague's result or the reason why it is refused."""
    delegations = Delegations(job.store)
    chain = [*delegations.chain_to(job.record.path), job.agent_name]
    asked = Counter(call.arguments["agent"] for call in earlier)
    planned = [_refusal(chain, call) or _child(call, asked, files) for call in calls]
    delegates = [child for child in planned if isinstance(child, Child)]

    paths = {child_path(job.record.path, child.name) for child in delegates}
    if too_many := job.ledger.claim_agents(paths, job.caps):
        raise Interrupted("budget_exceeded", f"{job.agent_name} cannot delegate: {too_many}")
    delegations.record(paths, chain)
    if delegates:
        context = job.child_context(handoffs=[], steps={}, feedback=[])
        children.gather(job, f"turn-{turn}", Schedule(context=context, children=delegates))

    records = children.ended_children(job, (child.name for child in delegates))
    try:
        children.raise_first_failure(records.values())
    except Inherited as failure:  # The parent's own turns are still good, and a resume keeps them.
        raise Inherited(failure.cause.model_copy(update={"interrupted": True})) from None
    return [p if isinstance(p, str) else children.result(records[p.name]) for p in planned]


def _refusal(chain: list[str], call: Call) -> str | None:
    agent = call.arguments["agent"]
    path = " -> ".join([*chain, agent])
    if agent in chain:
        return f"Refused: {path} is a cycle. Do the work yourself, or say that you cannot."
    if len(chain) > MAX_DEPTH:
        return f"Refused: {path} is more than {MAX_DEPTH} delegations deep. Do the work yourself."
    return None


def _child(call: Call, asked: Counter[str], files: dict[str, File]) -> Child:
    agent, task = call.arguments["agent"], call.arguments["task"]
    asked[agent] += 1
    named = [file for name, file in files.items() if name in task]
    overrides = Overrides(brief=Brief(text=task, title=task, files=named))
    return Child(name=f"{agent}-{asked[agent]}", step=Step(agent=agent), overrides=overrides)
