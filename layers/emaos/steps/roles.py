"""Children that a pattern adds for its own work: a planner, an adjudicator, a synthesiser."""

from typing import Any

from emaos.engine import children
from emaos.engine.assignment import Brief, Handoff, Overrides
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.providers.markup import paragraphs
from emaos.spec.format import Agent, OnFailure, Step


def agent_for(job: StepJob, declared: str | None, duty: str, **settings: Any) -> Agent:
    """The author's agent, or else a plain one, with this duty added to its instructions."""
    agent = job.workflow.agents[declared] if declared else Agent(model=["smart"])
    instructions = paragraphs(agent.instructions, duty)
    return agent.model_copy(update={"instructions": instructions, **settings})


def role(
    name: str,
    agent: Agent,
    brief: Brief,
    handoffs: list[Handoff] | None = None,
    on_failure: OnFailure = "fail",
    **overrides: Any,
) -> Child:
    step = Step(agent=name.lstrip(":"), on_failure=on_failure)
    written = Overrides(brief=brief, agent=agent, **overrides)
    return Child(name=name, step=step, overrides=written, handoffs=handoffs)


def run(job: StepJob, child: Child, **context: Any) -> Route:
    schedule = Schedule(context=job.child_context(**context), children=[child])
    return children.gather(job, child.name, schedule)
