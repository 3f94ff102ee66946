"""One module for each kind of step, with its settings, its checks and its phases."""

from emaos.engine.assignment import Assignment
from emaos.engine.schedule import Child, Schedule
from emaos.spec.definition import Definition
from emaos.spec.format import add_patterns
from emaos.steps import agent, approval, debate, fan_out, graph, pipeline, plan, supervisor, tool

KINDS = [
    agent.KIND,
    tool.KIND,
    graph.INLINE,
    graph.WORKFLOW,
    plan.KIND,
    supervisor.KIND,
    pipeline.KIND,
    fan_out.KIND,
    debate.KIND,
    approval.KIND,
]

add_patterns({kind.key: kind.settings for kind in KINDS if kind.settings})
for _holds_steps in (
    Definition,
    Assignment,
    Child,
    Schedule,
):  # Now, so that forked workers share it.
    _holds_steps.model_rebuild()
