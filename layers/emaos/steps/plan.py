"""A planner, which alone sees the task, writes the steps and ends."""

from typing import Any, Self

from pydantic import Field, model_validator

from emaos.base.encoding import clip
from emaos.documents.files import files_in
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff, Overrides, PlanRules
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.providers.markup import paragraphs, section
from emaos.spec.checker import Checker
from emaos.spec.expressions import describe, render
from emaos.spec.format import Effort, OneOrMore, OnFailure, Pattern, Step
from emaos.steps import roles
from emaos.steps.kind import Kind, Phase
from emaos.store.records import Result, StepRecord

PLANNER = ":planner"
PREVIEW_LENGTH = 300
_DUTY = """\
Split the task into as few steps as will do it well, {most} at most, and give each to one agent.
An agent sees only its step's task, the inputs that the step names, and the results of the steps \
in its depends_on, so write each task to stand alone. depends_on lists ids of earlier steps; \
steps that do not depend on each other run at once. Leave out model unless a step needs a \
cheaper (fast) or stronger (smart) one."""


class Directed(Pattern):
    """A pattern whose steps a model writes."""

    is_planned = True

    task: str
    with_: dict[str, Any] = Field({}, validation_alias="with", serialization_alias="with")
    """Values that the planned steps may be given, by name."""
    shared: OneOrMore = []
    """The values of `with` that every planned step is given, whatever the plan says."""
    model: str | None = None
    agent: str | None = None
    thinking: bool | Effort = False
    max_concurrent: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _shares_its_own_values(self) -> Self:
        if unknown := [name for name in self.shared if name not in self.with_]:
            raise ValueError(f"'shared' names '{unknown[0]}', which is not under 'with'")
        return self

    def templates(self) -> dict[str, Any]:
        return {"task": self.task, "with": self.with_}

    def check_director(self, here: Checker) -> None:
        here.at("model").models(*filter(None, [self.model]))
        here.at("agent").agents(self.agent or None)


class Plan(Directed):
    agents: OneOrMore = []
    """Who may be given steps. By default, every agent of the workflow."""

    def team(self) -> list[str]:
        return self.agents


def check(step: Step, here: Checker) -> None:
    Plan.of(step).check_director(here.at("plan"))
    here.at("plan", "agents").agents(*Plan.of(step).agents)
    if not here.workflow.agents:
        raise here.error("there is no agent to plan for", "add one under 'agents:'")


def write(job: StepJob) -> Route:
    directed = Plan.of(job.step)
    agents = directed.agents or list(job.workflow.agents)
    rules = PlanRules(agents=agents, inputs=list(directed.with_))
    duty = "The last step's output is the final result."
    return roles.run(job, planner(job, directed, PLANNER, rules, duty))


def run(job: StepJob) -> Route:
    steps = planned(job, children.ended_children(job, [PLANNER])[PLANNER])
    planned_steps = schedule(job, Plan.of(job.step), steps, "fail", {}, job.feedback)
    return children.gather(job, "steps", planned_steps)


def conclude(job: StepJob) -> Route:
    author = children.ended_children(job, [PLANNER])[PLANNER]
    missing = children.shortfall([author])
    names = [step["id"] for step in planned(job, author)]
    records = children.ended_children(job, names)
    missing += children.shortfall(records.values())
    output = children.output(job, records[names[-1]])
    return lifecycle.produce(job, job.produced(output, missing))


def director(directed: Directed) -> dict[str, Any]:
    """What the pattern sets over its agent's own settings."""
    settings = {"model": directed.model and [directed.model], "thinking": directed.thinking}
    return {key: value for key, value in settings.items() if value}


def planner(
    job: StepJob,
    directed: Directed,
    name: str,
    rules: PlanRules,
    duty: str,
    findings: list[Handoff] | None = None,
    preface: str = "",
) -> Child:
    team = [f"- {agent}: {job.workflow.agents[agent].summary}" for agent in rules.agents]
    duty = paragraphs(f"{_DUTY.format(most=job.most_agents)} {duty}", "\n".join(["Agents:", *team]))
    settings = director(directed) | {"output": None, "critic": None}
    agent = roles.agent_for(job, directed.agent, duty, **settings)
    previews = [
        section("input", clip(describe(value), PREVIEW_LENGTH), name=key)
        for key, value in render(directed.with_, job.scope).items()
    ]
    brief = Brief(text=paragraphs(*previews, preface, job.brief.text), files=job.brief.files)
    return roles.role(name, agent, brief, [*job.assignment.handoffs, *(findings or [])], plan=rules)


def planned(job: StepJob, author: StepRecord) -> list[dict[str, Any]]:
    plan = children.output(job, author)
    return list(plan["steps"]) if plan else []


def schedule(
    job: StepJob,
    directed: Directed,
    steps: list[dict[str, Any]],
    on_failure: OnFailure,
    earlier: dict[str, Result],
    feedback: list[str],
) -> Schedule:
    values = render(directed.with_, job.scope)

    def child(planned: dict[str, Any]) -> Child:
        inputs = {name: values[name] for name in directed.shared + (planned.get("inputs") or [])}
        given = [section("input", describe(value), name=name) for name, value in inputs.items()]
        task = planned["task"]
        brief = Brief(text=paragraphs(*given, task), title=task, files=list(files_in(inputs)))
        step = Step(
            id=planned["id"],
            agent=planned["agent"],
            depends_on=planned["depends_on"],
            model=[planned["model"]] if planned.get("model") else [],
            priority=planned.get("priority") or 0,
            on_failure=on_failure,
        )
        return Child(name=step.id, step=step, overrides=Overrides(brief=brief))

    context = job.child_context(steps=earlier, handoffs=[], feedback=feedback)
    return Schedule(context=context, children=[*map(child, steps)], limit=directed.max_concurrent)


PHASES = [
    Phase("Write the plan", write, then=run),
    Phase("Run the plan", run, then=conclude),
    Phase("Conclude", conclude),
]
KIND = Kind("plan", check, PHASES, Plan)
