"""A step of kind `tool`: one call, and no model."""

from emaos.base.errors import Interrupted, StepFailure
from emaos.engine import lifecycle
from emaos.engine.job import StepJob
from emaos.engine.tool_calls import ordering
from emaos.spec.expressions import ExpressionError, render


def call_tool(job: StepJob) -> str:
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
