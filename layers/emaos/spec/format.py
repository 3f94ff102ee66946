"""What an author may write in a workflow file."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from emaos.spec.catalog import Catalog

MAX_STEPS = 1_000
MAX_ITEMS = 10_000
MAX_DEPTH = 12
MAX_RESULT_NESTING = 100

Kind = Literal[
    "agent",
    "tool",
    "steps",
    "plan",
    "supervisor",
    "pipeline",
    "fan_out",
    "debate",
    "workflow",
    "approval",
]
Agreement = Literal["HIGH", "MEDIUM", "LOW", "CONTRADICTION"]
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


class RunBudget(Strict):
    """Caps on a whole run."""

    usd: Decimal = Field(Decimal(5), ge=0)
    tokens: int = Field(500_000, ge=0)
    agents: int = Field(10, ge=0, le=MAX_STEPS)
    """Steps that models create: planned steps, subtasks and delegations."""
    minutes: float = Field(60, gt=0, le=500_000)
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
    temperature: float | None = Field(None, ge=0, le=2)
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

    @property
    def summary(self) -> str:
        return self.description or self.instructions[:200]


class Directed(Strict):
    """A pattern whose steps a model writes."""

    task: str
    with_: dict[str, Any] = Field({}, validation_alias="with", serialization_alias="with")
    """Values that the planned steps may be given, by name."""
    shared: OneOrMore = []
    """The values of `with` that every planned step is given, whatever the plan says."""
    model: str | None = None
    agent: str | None = None
    thinking: bool | Effort = False
    max_concurrent: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _shares_its_own_values(self) -> Self:
        if unknown := [name for name in self.shared if name not in self.with_]:
            raise ValueError(f"'shared' names '{unknown[0]}', which is not under 'with'")
        return self


class Plan(Directed):
    agents: OneOrMore = []
    """Who may be given steps. By default, every agent of the workflow."""


class Supervisor(Directed):
    workers: OneOrMore = Field(min_length=1)
    rounds: int = Field(1, ge=1, le=20)
    merge: Literal["synthesize", "list"] = "synthesize"
    """`list` gives `{id, agent, output}` for each subtask, with a null output where it failed."""


class Pipeline(Strict):
    stages: Steps
    handoff: Literal["auto", "compress", "full"] = "auto"


class FanOut(Strict):
    over: list[Any] | str
    step: Step
    max_concurrent: int = Field(5, ge=1, le=1000)
    merge: Literal["list", "concat", "vote", "synthesize"] = "list"
    model: str = "smart"
    """The model that `merge: synthesize` uses."""
    on_failure: Literal["fail", "partial"] = "fail"
    min_success: int | None = Field(None, ge=0)
    """The fewest items that must succeed. Setting it lets the others fail."""


def _always_escalated() -> list[Agreement]:
    return ["CONTRADICTION"]


class Debate(Strict):
    task: str
    agents: list[str] = Field(min_length=2, max_length=50)
    adjudicator: str | None = None
    escalate_on: list[Agreement] = Field(default_factory=_always_escalated)
    group: str | None = None
    """Who may answer when the debate escalates."""


class Approval(Strict):
    prompt: str
    group: str | None = None
    output: Schema | None = None
    """The schema of a value that the person may give with the answer."""


class Step(Strict):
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
    plan: Plan | None = None
    supervisor: Supervisor | None = None
    pipeline: Pipeline | None = None
    fan_out: FanOut | None = None
    debate: Debate | None = None
    workflow: str | None = None
    approval: Approval | None = None

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = self._kinds()
        if len(kinds) != 1:
            found = f"it has {' and '.join(kinds)}" if kinds else "it has none"
            raise ValueError(f"a step needs exactly one of {', '.join(get_args(Kind))}; {found}")
        return self

    def _kinds(self) -> list[Kind]:
        return [kind for kind in get_args(Kind) if getattr(self, kind) is not None]

    @property
    def kind(self) -> Kind:
        return self._kinds()[0]

    def inner(self) -> Iterator[tuple[Location, Step]]:
        """The steps written directly inside this one, each with its place."""
        for index, step in enumerate(self.steps or []):
            yield ("steps", index), step
        for index, step in enumerate(self.pipeline.stages if self.pipeline else []):
            yield ("pipeline", "stages", index), step
        if self.fan_out:
            yield ("fan_out", "step"), self.fan_out.step

    @property
    def has_rubric(self) -> bool:
        """Here, or anywhere inside."""
        return bool(self.critic and self.critic.rubric) or any(
            s.has_rubric for _, s in self.inner()
        )

    def templates(self) -> Iterator[tuple[Location, Any]]:
        """The step's own values that may hold expressions, each with its place."""
        for key in ("when", "agent", "task", "output", "workflow"):
            yield (key,), getattr(self, key)
        yield ("with",), self.with_
        for key, directed in (("plan", self.plan), ("supervisor", self.supervisor)):
            if directed:
                yield (key, "task"), directed.task
                yield (key, "with"), directed.with_
        if self.fan_out:
            yield ("fan_out", "over"), self.fan_out.over
        if self.debate:
            yield ("debate", "task"), self.debate.task
        if self.approval:
            yield ("approval", "prompt"), self.approval.prompt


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
