"""What a step is given to do, and what it may see while doing it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from emaos.documents.files import File
from emaos.spec.format import Agent, Step
from emaos.store.blobs import Blobs, Ref
from emaos.store.budget import Cap
from emaos.store.records import Result, Stored


class Brief(BaseModel):
    """A task that is plain text: nothing in it is an expression."""

    text: str
    files: list[File] = []
    title: str = ""
    """What later steps are told that the task was."""


class PlanRules(BaseModel):
    """What a planner's answer is held to."""

    agents: list[str]
    inputs: list[str]
    earlier: list[str] = []
    may_be_empty: bool = False


class Overrides(BaseModel):
    """The part of a step that the engine, and not an author, wrote."""

    brief: Brief | None = None
    agent: Agent | None = None
    plan: PlanRules | None = None
    summarises: Ref | None = None
    """The text whose figures the answer must keep to."""


class Handoff(BaseModel):
    result: Result
    quoted: bool = False
    """The step's own text already takes what it wants from this output."""
    summary: Ref | None = None


class StepContext(Stored):
    """What a step inherits from the one that contains it."""

    workflow: str
    callers: list[str] = []
    input: Ref
    item: Ref | None = None
    steps: dict[str, Result] = {}
    handoffs: list[Handoff] = []
    unhandled: Annotated[list[str], Field(alias="unheeded")] = []
    feedback: list[str] = []
    draft: Ref | None = None
    """The result that the last of the feedback speaks of."""
    caps: list[Cap] = []


class Assignment(StepContext):
    model_config = ConfigDict(defer_build=True)  # Until the patterns have been added.

    step: Step
    overrides: Annotated[Overrides, Field(alias="cast")] = Overrides()

    def scope(self, blobs: Blobs) -> "Scope":
        return Scope(blobs, self, self.steps)


class _Lazy(Mapping[str, Any]):
    """Loads a value only if an expression reads it, since an output may be megabytes."""

    def __init__(self, blobs: Blobs, values: dict[str, Any]) -> None:
        self._blobs, self._values = blobs, values

    def __getitem__(self, key: str) -> Any:
        value = self._values[key]
        if isinstance(value, Result):
            error = value.error and value.error.model_dump(include={"code", "message"})
            output = self._blobs.load(value.output)
            return {"output": output, "status": value.status, "error": error}
        return self._blobs.load(value) if isinstance(value, Ref) else value

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Scope(_Lazy):
    """The names that expressions can read."""

    def __init__(self, blobs: Blobs, context: StepContext, steps: dict[str, Result]) -> None:
        item = {"item": context.item} if context.item else {}
        super().__init__(blobs, {"input": context.input, **item, "steps": _Lazy(blobs, steps)})
