"""Agents answer blind to each other, an adjudicator compares, and a person settles a clash."""

from collections import Counter
from typing import Any, Literal, get_args

from pydantic import Field

from emaos.base.encoding import digest
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff, Overrides
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.engine.vote import ballot
from emaos.spec.checker import Checker
from emaos.spec.format import Pattern, Step
from emaos.spec.schemas import object_of
from emaos.steps import approval, roles
from emaos.steps.kind import Kind, Phase
from emaos.store.records import QuestionRecord, StepRecord

ADJUDICATOR = ":adjudicator"
_DUTY = (
    "The handoffs are independent answers to one task. Give the best answer to that task, list "
    "where they diverge, and rate their agreement: HIGH (the same in substance), MEDIUM (details "
    "differ), LOW (they mostly differ) or CONTRADICTION (they cannot all be true)."
)


Agreement = Literal["HIGH", "MEDIUM", "LOW", "CONTRADICTION"]


def _always_escalated() -> list[Agreement]:
    return ["CONTRADICTION"]


class Debate(Pattern):
    task: str
    agents: list[str] = Field(min_length=2, max_length=50)
    adjudicator: str | None = None
    escalate_on: list[Agreement] = Field(default_factory=_always_escalated)
    group: str | None = None
    """Who may answer when the debate escalates."""

    def templates(self) -> dict[str, Any]:
        return {"task": self.task}

    def team(self) -> list[str]:
        return self.agents


def check(step: Step, here: Checker) -> None:
    debate, here = Debate.of(step), here.at("debate")
    here.at("agents").agents(*debate.agents)
    here.at("adjudicator").agents(debate.adjudicator or None)
    here.fixed("group", debate.group or "")


def argue(job: StepJob) -> Route:
    overrides = Overrides(brief=job.brief)
    named = _debaters(job).items()
    debaters = [Child(name=name, step=Step(agent=a), overrides=overrides) for name, a in named]
    return children.gather(job, "answers", Schedule(context=job.child_context(), children=debaters))


def adjudicate(job: StepJob) -> Route:
    answers = children.ended_children(job, _debaters(job))
    if _unanimous(job, answers):
        return Route.ENDED
    verdict = object_of(
        divergences={"type": "array", "items": {"type": "string"}},
        agreement={"type": "string", "enum": list(get_args(Agreement))},
        answer=_answer_schema(job),
    )
    agent = roles.agent_for(job, Debate.of(job.step).adjudicator, _DUTY, output=verdict)
    results = (children.result(r).model_copy(update={"task": ""}) for r in answers.values())
    handoffs = [*job.assignment.handoffs, *(Handoff(result=result) for result in results)]
    brief = Brief(text=job.brief.text, files=job.brief.files)
    return roles.run(job, roles.role(ADJUDICATOR, agent, brief, handoffs))


def conclude(job: StepJob) -> Route:
    debate = Debate.of(job.step)
    records = children.ended_children(job, [*_debaters(job), ADJUDICATOR])
    missing = children.shortfall(records.values())
    outputs = {name: children.output(job, r) for name, r in records.items()}
    agreed = {"answer": next(iter(outputs.values())), "agreement": "HIGH", "divergences": []}
    verdict = outputs.pop(ADJUDICATOR, None) or agreed
    verdict = {key: verdict[key] for key in agreed}
    if verdict["agreement"] in debate.escalate_on:
        ask = f"The agents' agreement is {verdict['agreement']}. Accept the adjudicator's answer?"
        question = QuestionRecord(
            key=f"escalation:{digest(verdict, outputs)}",
            kind="escalation",
            prompt=job.blobs.save(ask),
            details=job.blobs.save({"task": job.brief.text, **verdict, "answers": outputs}),
            group=debate.group,
            value_schema=_answer_schema(job),
        )
        if corrected := approval.consent(job, question).value:
            verdict["answer"] = job.blobs.load(corrected)
    return lifecycle.produce(job, job.produced(verdict, missing))


def _debaters(job: StepJob) -> dict[str, str]:
    """Each child's name, with its agent. One agent may take several sides."""
    seen: Counter[str] = Counter()
    names = {}
    for agent in Debate.of(job.step).agents:
        seen[agent] += 1
        names[agent if seen[agent] == 1 else f"{agent}.{seen[agent]}"] = agent
    return names


def _unanimous(job: StepJob, answers: dict[str, StepRecord]) -> bool:
    """Equal structured answers leave an adjudicator nothing to do."""
    outputs = [children.output(job, record) for record in answers.values()]
    is_structured = all(job.workflow.agents[name].output for name in Debate.of(job.step).agents)
    return is_structured and len(set(map(ballot, outputs))) == 1


def _answer_schema(job: StepJob) -> dict[str, Any]:
    debate, agents = Debate.of(job.step), job.workflow.agents
    first, *others = [agents[name].output for name in debate.agents]
    shared = first if all(other == first for other in others) else None
    return job.definition.schema_of(shared) if shared else {"type": "string"}


PHASES = [
    Phase("Answer independently", argue, then=adjudicate),
    Phase("Adjudicate", adjudicate, then=conclude),
    Phase("Conclude or escalate", conclude, routes={Route.WAIT: conclude}),
]
KIND = Kind("debate", check, PHASES, Debate)
