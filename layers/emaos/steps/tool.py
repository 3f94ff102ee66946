"""A step of kind `tool`: one call, and no model."""

from emaos.base.errors import Interrupted, StepFailure
from emaos.engine import lifecycle
from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.engine.tool_calls import ordering
from emaos.spec.checker import Checker
from emaos.spec.expressions import ExpressionError, expressions_in, render
from emaos.spec.format import Step
from emaos.spec.schemas import violations
from emaos.steps.kind import Kind, Phase


def check(step: Step, here: Checker) -> None:
    name, tools = str(step.tool), here.build.catalog.tools
    here.at("tool").from_project("tool", name, tools)
    if isinstance(step.with_, str):
        return
    parameters = tools[name].parameters
    if parameters.get("additionalProperties") is False:
        for key in step.with_:
            here.at("with", key).known("argument", key, parameters["properties"])
    for key in parameters.get("required", []):
        if key not in step.with_:
            cause = f"tool '{name}' needs the argument '{key}'"
            raise here.at("tool").error(cause, "add it under 'with:'")
    written = {k: v for k, v in step.with_.items() if not any(expressions_in(v))}
    for problem in violations(written, {**parameters, "required": []}, "with"):
        raise here.at("with").error(problem, f"give what tool '{name}' takes")


def prepare(job: StepJob) -> Route:
    name = str(job.step.tool)
    if held_back := job.held_back([name]):
        return lifecycle.produce(job, held_back)
    arguments = render(job.step.with_, job.scope)
    if not isinstance(arguments, dict):
        raise ExpressionError(f"'with' must give an object of arguments for {name}")
    [call] = ordering.call(job, [ordering.request_for(job, name, arguments)])
    job.unsaved += ordering.log_entries([call])
    if call.state == "failed":
        failure = StepFailure if call.code == "tool_error" else Interrupted
        raise failure(call.code, f"{name}: {call.error}")
    missing = [f"{job.record.path} is incomplete: {call.partial}"] if call.partial else []
    return lifecycle.produce(job, job.produced(job.blobs.load(call.result), missing))


KIND = Kind("tool", check, [Phase("Prepare or collect the call", prepare)])
