"""A step of kind `agent`, and the roles that call a model: executor, planner and critic."""

from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.engine.yields import AwaitChildren
from emaos.spec.checker import Checker
from emaos.spec.expressions import expressions_in, lone_expression
from emaos.spec.format import Step
from emaos.steps.kind import Kind, Phase


def check(step: Step, here: Checker) -> None:
    if not any(expressions_in(step.agent)):
        here.at("agent").agents(step.agent)
    if not (step.task or "").strip():
        raise here.error("an agent step needs a task", "add 'task:'")
    here.at("model").models(*step.model)
    if step.cache_minutes and not here.workflow.only_reads(step, here.build.catalog):
        cause = "only a named agent with no side effects, delegates or memory can be cached"
        raise here.at("cache_minutes").error(cause, "remove 'cache_minutes'")
    if not lone_expression(step.output):
        here.at("output").schema(step.output)


def await_delegates(job: StepJob) -> Route:
    job.ticket.next = job.ticket.then
    if job.record.awaiting:
        raise AwaitChildren
    return job.ticket.then


KIND = Kind("agent", check, [Phase("Wait for delegates", await_delegates)])
