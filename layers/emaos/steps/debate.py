"""Agents answer blind to each other, an adjudicator compares, and a person settles a clash."""

from collections import Counter
from typing import Any, get_args

from emaos.base.encoding import digest
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff, Overrides
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.spec.format import Agreement, Debate, Step
from emaos.spec.schemas import object_of
from emaos.steps import approval, roles
from emaos.steps.vote import ballot
from emaos.store.records import QuestionRecord, StepRecord

ADJUDICATOR = ":adjudicator"
_DUTY = (
    "The handoffs are independent answers to one task. Give the best answer to that task, list "
    "where they diverge, and rate their agreement: HIGH (the same in substance), MEDIUM (details "
    "differ), LOW (they mostly differ) or CONTRADICTION (they cannot all be true)."
)


def argue(job: StepJob) -> str:
    overrides = Overrides(brief=job.brief)
    debaters = [
        Child(name=n, step=Step(agent=a), overrides=overrides) for n, a in _debaters(job).items()
    ]
    return children.gather(job, "answers", Schedule(context=job.child_context(), children=debaters))


def adjudicate(job: StepJob) -> str:
    answers = children.ended_children(job, _debaters(job))
    if _unanimous(job, answers):
        return "ended"
    verdict = object_of(
        divergences={"type": "array", "items": {"type": "string"}},
        agreement={"type": "string", "enum": list(get_args(Agreement))},
        answer=_answer_schema(job),
    )
    agent = roles.agent_for(job, _settings(job).adjudicator, _DUTY, output=verdict)
    handoffs = [
        Handoff(result=children.result(r).model_copy(update={"task": ""})) for r in answers.values()
    ]
    brief = Brief(text=job.brief.text, files=job.brief.files)
    return roles.run(
        job, roles.role(ADJUDICATOR, agent, brief, [*job.assignment.handoffs, *handoffs])
    )


def conclude(job: StepJob) -> str:
    debate, records = _settings(job), children.ended_children(job, [*_debaters(job), ADJUDICATOR])
    missing = children.shortfall(records.values())
    outputs = {name: job.blobs.load(children.result(r).output) for name, r in records.items()}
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


def _settings(job: StepJob) -> Debate:
    assert job.step.debate
    return job.step.debate


def _debaters(job: StepJob) -> dict[str, str]:
    """Each child's name, with its agent. One agent may take several sides."""
    seen: Counter[str] = Counter()
    names = {}
    for agent in _settings(job).agents:
        seen[agent] += 1
        names[agent if seen[agent] == 1 else f"{agent}.{seen[agent]}"] = agent
    return names


def _unanimous(job: StepJob, answers: dict[str, StepRecord]) -> bool:
    """Equal structured answers leave an adjudicator nothing to do."""
    outputs = [job.blobs.load(children.result(record).output) for record in answers.values()]
    is_structured = all(job.workflow.agents[name].output for name in _settings(job).agents)
    return is_structured and len(set(map(ballot, outputs))) == 1


def _answer_schema(job: StepJob) -> dict[str, Any]:
    debate, agents = _settings(job), job.workflow.agents
    first, *others = [agents[name].output for name in debate.agents]
    shared = first if all(other == first for other in others) else None
    return job.definition.schema_of(shared) if shared else {"type": "string"}
