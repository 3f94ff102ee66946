"""A step of kind `tool`: one call, and no model."""

from emaos.engine import lifecycle
from emaos.engine.job import Job
from emaos.errors import Interrupted, StepFailure
from emaos.tools import door
from emaos.workflow.expressions import ExpressionError, render


def call_tool(job: Job) -> str:
    name = str(job.step.tool)
    if held_back := job.held_back([name]):
        return lifecycle.produce(job, held_back)
    arguments = render(job.step.with_, job.scope)
    if not isinstance(arguments, dict):
        raise ExpressionError(f"'with' must give an object of arguments for {name}")
    [call] = door.call(job, [door.order_for(job, name, arguments)])
    job.unsaved += door.log_entries([call])
    if call.state == "failed":
        failure = StepFailure if call.code == "tool_error" else Interrupted
        raise failure(call.code, f"{name}: {call.error}")
    missing = [f"{job.record.path} is incomplete: {call.partial}"] if call.partial else []
    return lifecycle.produce(job, job.produced(job.blobs.load(call.result), missing))
