"""Everything that a run needs to know about its workflow, frozen when the run starts."""

from decimal import Decimal
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from emaos.base.errors import StepFailure
from emaos.spec.catalog import Catalog
from emaos.spec.format import Schema, Step, Workflow
from emaos.spec.models import Guardrail, Model
from emaos.spec.schemas import violations, with_defaults


class Definition(BaseModel):
    model_config = ConfigDict(defer_build=True)  # Until the patterns have been added.

    format: int = 1
    root: str
    input_place: str = Field("input", exclude=True)
    """Where the input's schema is written, for errors."""
    workflows: dict[str, Workflow]
    catalog: Catalog
    models: dict[str, Model]
    daily_usd: Decimal
    guardrail: Guardrail | None = None
    side_effects: list[str] | None = None
    """If set, the only tools with side effects that may be called."""

    @property
    def uses_memory(self) -> bool:
        return any(agent.memory for w in self.workflows.values() for agent in w.agents.values())

    def with_model(self, model: Model) -> Self:
        return self.model_copy(update={"models": dict.fromkeys(self.models, model)})

    def schema_of(self, schema: Schema) -> dict[str, Any]:
        return self.catalog.classes[schema].json_schema if isinstance(schema, str) else schema

    def may_act(self, step: Step, workflow: Workflow) -> bool:
        """Whether the step, or anything that it may come to contain, can have side effects."""
        tools, agent = self.catalog.tools, workflow.agents.get(step.agent or "")
        if inner := step.inner():
            return any(self.may_act(child, workflow) for child in inner)
        if step.tool or not step.pattern.runs_agents:
            names = [step.tool] if step.tool else []
        elif step.workflow:
            names = list(tools)
        else:
            agents = [agent] if agent and not agent.delegates else workflow.agents.values()
            names = [name for agent in agents for name in agent.tools]
        return any(not tools[name].read_only for name in names)

    def checked_input(self, workflow: str, value: Any) -> Any:
        """The input with its defaults filled in."""
        schema = self.schema_of(self.workflows[workflow].input or {})
        value = with_defaults(value, schema)
        if schema and (problems := violations(value, schema, "input")):
            raise StepFailure("invalid_input", "; ".join(problems))
        return value
