"""One module for each kind of step, with its settings, its checks and its phases."""

from emaos.engine.assignment import Assignment
from emaos.engine.schedule import Child, Schedule
from emaos.spec.definition import Definition
from emaos.spec.format import Step, add_patterns
from emaos.steps import agent, approval, debate, fan_out, graph, pipeline, plan, supervisor, tool
from emaos.steps.kind import Kind

_PATTERNS = (plan, supervisor, pipeline, fan_out, debate, approval)
KINDS: list[Kind] = [agent.KIND, tool.KIND, graph.INLINE, graph.WORKFLOW]
KINDS += [module.KIND for module in _PATTERNS]

add_patterns({kind.key: kind.settings for kind in KINDS if kind.settings})
for _model in (Step, Definition, Assignment, Child, Schedule):  # Now, so forked workers share it.
    _model.model_rebuild()
