"""A supervisor splits a task among workers, reads what they found, and writes the report.

The machine's `turn` counts rounds. After the author's `rounds`, each rejection adds one more.
"""

from typing import Any, Literal

from pydantic import Field

from emaos.base.encoding import clip
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Brief, Handoff, PlanRules
from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.providers.markup import paragraphs
from emaos.spec.checker import Checker
from emaos.spec.expressions import describe
from emaos.spec.format import OneOrMore, Step
from emaos.steps import plan, roles
from emaos.steps.agent import prompt
from emaos.steps.kind import Kind, Phase
from emaos.store.records import StepRecord

SYNTHESIS = ":synthesis"
_FIRST = "You will write the final report yourself, from the steps' results."
_LATER = "The handoffs are the findings so far. Plan only what is still needed, or no steps."
_REPORT = (
    "Write the report that the task asks for, from your workers' findings. Say where they "
    "conflict, and name anything that failed or is missing. Add no facts of your own."
)


class Supervisor(plan.Directed):
    keeps_children = True

    workers: OneOrMore = Field(min_length=1)
    rounds: int = Field(1, ge=1, le=20)
    merge: Literal["synthesize", "list"] = "synthesize"
    """`list` gives `{id, agent, output}` for each subtask, with a null output where it failed."""

    def team(self) -> list[str]:
        return self.workers


def check(step: Step, here: Checker) -> None:
    Supervisor.of(step).check_director(here.at("supervisor"))
    here.at("supervisor", "workers").agents(*Supervisor.of(step).workers)


def split(job: StepJob) -> Route:
    supervisor, turn = Supervisor.of(job.step), job.ticket.turn
    workers = _workers(job, turn)
    rules = PlanRules(agents=supervisor.workers, inputs=list(supervisor.with_))
    rules.earlier, rules.may_be_empty = list(workers), turn > 0
    rejections = max(0, turn + 1 - supervisor.rounds)
    duty = _LATER if turn else _FIRST if supervisor.merge == "synthesize" else ""
    findings, preface = _findings(workers), _rejections(job, rejections)
    planner = plan.planner(job, supervisor, _planner(turn), rules, duty, findings, preface)
    return roles.run(job, planner, feedback=job.assignment.feedback)


def delegate(job: StepJob) -> Route:
    turn = job.ticket.turn
    earlier = {name: children.result(record) for name, record in _workers(job, turn).items()}
    steps = plan.planned(job, _planners(job, turn + 1)[_planner(turn)])
    supervisor, feedback = Supervisor.of(job.step), job.assignment.feedback
    schedule = plan.schedule(job, supervisor, steps, "partial", earlier, feedback)
    return children.gather(job, f"round-{turn}", schedule)


def review(job: StepJob) -> Route:
    turn, rounds = job.ticket.turn, Supervisor.of(job.step).rounds
    has_planned = plan.planned(job, _planners(job, turn + 1)[_planner(turn)])
    job.ticket.turn = turn + 1 if has_planned else max(turn + 1, rounds)
    return Route.AGAIN if job.ticket.turn < _all_rounds(job) else Route.ENOUGH


def synthesise(job: StepJob) -> Route:
    supervisor, workers = Supervisor.of(job.step), _workers(job, _all_rounds(job))
    if all(record.status == "failed" for record in workers.values()):
        children.raise_first_failure(workers.values(), of_any_policy=True)
    if supervisor.merge == "list":
        return Route.ENDED
    agent = roles.agent_for(job, supervisor.agent, _REPORT, **plan.director(supervisor))
    text = paragraphs(_rejections(job, len(job.record.feedback)), job.brief.text)
    handoffs = [*job.assignment.handoffs, *_findings(workers)]
    writer = roles.role(SYNTHESIS, agent, Brief(text=text), handoffs)
    return roles.run(job, writer, feedback=job.assignment.feedback)


def conclude(job: StepJob) -> Route:
    rounds = _all_rounds(job)
    report = children.ended_children(job, [SYNTHESIS])
    everyone = _planners(job, rounds) | _workers(job, rounds) | report
    missing = children.shortfall(everyone.values())
    if Supervisor.of(job.step).merge == "list":
        return lifecycle.produce(job, job.produced(_listed(job, rounds), missing))
    output = children.output(job, report[SYNTHESIS])
    return lifecycle.produce(job, job.produced(output, missing))


def _listed(job: StepJob, rounds: int) -> list[dict[str, Any]]:
    outputs = {name: children.output(job, r) for name, r in _workers(job, rounds).items()}
    return [
        {"id": step["id"], "agent": step["agent"], "output": outputs.get(step["id"])}
        for planner in _planners(job, rounds).values()
        for step in plan.planned(job, planner)
    ]


def _all_rounds(job: StepJob) -> int:
    return Supervisor.of(job.step).rounds + len(job.record.feedback)


def _planner(turn: int) -> str:
    return f"{plan.PLANNER}-{turn + 1}" if turn else plan.PLANNER


def _planners(job: StepJob, rounds: int) -> dict[str, StepRecord]:
    return children.ended_children(job, map(_planner, range(rounds)))


def _workers(job: StepJob, rounds: int) -> dict[str, StepRecord]:
    plans = [plan.planned(job, planner) for planner in _planners(job, rounds).values()]
    return children.ended_children(job, (step["id"] for steps in plans for step in steps))


def _findings(workers: dict[str, StepRecord]) -> list[Handoff]:
    return [Handoff(result=children.result(record)) for record in workers.values()]


def _rejections(job: StepJob, count: int) -> str:
    if not (rejections := job.record.feedback[:count]):
        return ""
    room = min(model.room for model in job.definition.models.values()) // 4
    report = clip(describe(job.blobs.load(rejections[-1].output)), room)
    return prompt.rejected("Your report", report, [entry.text for entry in rejections])


PHASES = [
    Phase("Split the task", split, then=delegate),
    Phase("Delegate to workers", delegate, then=review),
    Phase("Review", review, routes={Route.AGAIN: split, Route.ENOUGH: synthesise}),
    Phase("Synthesise", synthesise, then=conclude),
    Phase("Conclude", conclude),
]
KIND = Kind("supervisor", check, PHASES, Supervisor)
