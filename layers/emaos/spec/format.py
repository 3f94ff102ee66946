"""What an author may write in a workflow file."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator
from pydantic.fields import FieldInfo

from emaos.spec.catalog import Catalog

MAX_STEPS = 1_000
MAX_ITEMS = 10_000
MAX_DEPTH = 12
MAX_RESULT_NESTING = 100

Effort = Literal["low", "medium", "high", "xhigh", "max"]
OnFailure = Literal["fail", "partial", "continue"]
Location = tuple[str | int, ...]

NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
OneOrMore = Annotated[
    list[str],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=str | list[str],
    ),
]
Temperature = Annotated[float, Field(ge=0, le=2)]
Schema = dict[str, Any] | str
"""A JSON Schema, the name of a pydantic class, or an expression that gives a schema."""


def _number_unnamed(steps: Any) -> Any:
    if not isinstance(steps, list):
        return steps
    return [{"id": str(n), **s} if isinstance(s, dict) else s for n, s in enumerate(steps)]


Steps = Annotated[
    list["Step"], BeforeValidator(_number_unnamed), Field(min_length=1, max_length=MAX_STEPS)
]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class StepBudget(Strict):
    """Caps on one step and everything inside it."""

    usd: Decimal | None = Field(None, ge=0)
    tokens: int | None = Field(None, ge=0)
    agents: int | None = Field(None, ge=0)
    minutes: float | None = Field(None, gt=0)


Usd = Annotated[Decimal, Field(ge=0)]
AgentCount = Annotated[int, Field(ge=0, le=MAX_STEPS)]
Minutes = Annotated[float, Field(gt=0, le=500_000)]


class RunBudget(Strict):
    """Caps on a whole run."""

    usd: Usd = Decimal(5)
    tokens: NonNegativeInt = 500_000
    agents: AgentCount = 10
    """Steps that models create: planned steps, subtasks and delegations."""
    minutes: Minutes = 60
    """Stops while the run waits for a person."""


class Critic(Strict):
    checks: OneOrMore = []
    """Project functions that return a list of problems. They run first, and cost nothing."""
    rubric: OneOrMore = []
    model: str = "fast"
    threshold: float = Field(0.8, ge=0, le=1)
    attempts: int = Field(3, ge=1, le=10)
    thinking: bool | Effort = False

    @model_validator(mode="after")
    def _judges_something(self) -> Self:
        if not self.checks and not self.rubric:
            raise ValueError("a critic needs 'checks', a 'rubric' or both")
        return self


class Agent(Strict):
    model: OneOrMore = Field(["fast"], min_length=1)
    """An alias or a model's id. A list moves to the next model after each rejection."""
    instructions: str = ""
    description: str = ""
    """What planners and colleagues are told about this agent."""
    output: Schema | None = None
    critic: Critic | None = None
    temperature: Temperature | Annotated[list[Temperature], Field(min_length=1)] | None = None
    """A list moves to the next after each rejection."""
    tools: OneOrMore = []
    max_tokens: int = Field(4096, ge=1)
    max_turns: int = Field(20, ge=1, le=500)
    thinking: bool | Effort = False
    delegates: OneOrMore = []
    memory: bool = False
    """Shows what is relevant from earlier steps and runs, and adds `recall` and `remember`."""

    @property
    def given_tools(self) -> list[str]:
        """Those that come with other settings, whether or not `tools` lists them."""
        return ["delegate"] * bool(self.delegates) + ["recall", "remember"] * self.memory

    def temperature_after(self, rejections: int) -> float | None:
        if isinstance(ladder := self.temperature, list):
            return ladder[min(rejections, len(ladder) - 1)]
        return ladder

    @property
    def summary(self) -> str:
        return self.description or self.instructions[:200]


class Pattern(Strict):
    """The settings under a pattern's key. They also tell the rest of emaos what it holds."""

    is_ordered: ClassVar[bool] = False
    """Each inner step waits for the one before it."""
    has_items: ClassVar[bool] = False
    """Its one inner step runs for each item of a list."""
    is_planned: ClassVar[bool] = False
    """A model names its children, differently each time."""
    keeps_children: ClassVar[bool] = False
    """After a rejection it adds to what its children have done, and redoes none of it."""
    runs_agents: ClassVar[bool] = True

    @classmethod
    def of(cls, step: Step) -> Self:
        assert isinstance(step.pattern, cls)
        return step.pattern

    def inner(self) -> list[Step]:
        """The steps that are written inside it."""
        return []

    def templates(self) -> dict[str, Any]:
        """By key, the values that may hold expressions."""
        return {}

    def team(self) -> list[str]:
        """The agents that it names."""
        return []


class Step(Strict):
    """`add_patterns` gives it one more key for each pattern."""

    id: Name = "step"
    depends_on: OneOrMore = []
    when: bool | str = True
    on_failure: OnFailure = "fail"
    priority: int = 0
    """Among steps that are ready together, higher starts first."""
    timeout_seconds: float | None = Field(None, gt=0, le=30_000_000)
    critic: Critic | None = None
    budget: StepBudget | None = None

    agent: str | None = None
    task: str | None = None
    output: Schema | None = None
    model: OneOrMore = []
    context: Literal["handoff", "full", "trace"] = "handoff"
    cache_minutes: float | None = Field(None, gt=0)
    """Reuse the accepted answer of an identical step of this tenant, if it is no older."""
    tool: str | None = None
    with_: dict[str, Any] | str = Field({}, validation_alias="with", serialization_alias="with")
    steps: Steps | None = None
    workflow: str | None = None

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = [kind for kind in _KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            found = f"it has {' and '.join(kinds)}" if kinds else "it has none"
            raise ValueError(f"a step needs exactly one of {', '.join(_KINDS)}; {found}")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def pattern(self) -> Pattern:
        """An empty one, if the step is of another kind."""
        settings = getattr(self, self.kind)
        return settings if isinstance(settings, Pattern) else Pattern()

    def inner(self) -> list[Step]:
        return self.steps or self.pattern.inner()

    @property
    def instruction(self) -> str:
        """Its task or prompt, not yet filled in."""
        written = self.pattern.templates()
        return written.get("task") or written.get("prompt") or self.task or ""

    @property
    def has_rubric(self) -> bool:
        """Here, or anywhere inside."""
        return bool(self.critic and self.critic.rubric) or any(s.has_rubric for s in self.inner())

    def templates(self) -> dict[Location, Any]:
        """By place, the step's own values that may hold expressions."""
        keys = ("when", "agent", "task", "output", "workflow")
        own: dict[Location, Any] = {(key,): getattr(self, key) for key in keys}
        own["with",] = self.with_
        return own | {(self.kind, key): value for key, value in self.pattern.templates().items()}


_KINDS: dict[str, type[Pattern]] = dict.fromkeys(("agent", "tool", "steps", "workflow"), Pattern)


def add_patterns(patterns: Mapping[str, type[Pattern]]) -> None:
    """`emaos.steps` calls this as it is imported, which must be before any step is read."""
    assert not Step.__pydantic_complete__
    _KINDS.update(patterns)
    for key, settings in patterns.items():
        optional: Any = settings | None
        Step.model_fields[key] = FieldInfo.from_annotated_attribute(optional, None)


def pattern_of(kind: str) -> type[Pattern]:
    return _KINDS[kind]


class Workflow(Strict):
    name: Name
    description: str = ""
    input: Schema | None = None
    output: Schema | None = None
    """The schema that the result must fit."""
    budget: RunBudget = Field(default_factory=RunBudget)
    max_concurrent: int | None = Field(None, ge=1)
    run_ahead: bool = True
    """Start harmless steps while the result that they depend on is still being judged."""
    agents: dict[Name, Agent] = {}
    steps: Steps
    result: Any = None
    """By default, the last step's output."""

    def only_reads(self, step: Step, catalog: Catalog) -> bool:
        """Whether the step's work could be left out or thrown away, and leave no trace."""
        agent = self.agents.get(step.agent or "")
        if not (step.tool or (agent and not agent.delegates and not agent.memory)):
            return False
        specs = [catalog.tools[name] for name in (agent.tools if agent else [str(step.tool)])]
        return all(spec.read_only and not spec.approval for spec in specs)

    @cached_property
    def has_rubric(self) -> bool:
        by_agent = any(agent.critic and agent.critic.rubric for agent in self.agents.values())
        return by_agent or any(step.has_rubric for step in self.steps)
