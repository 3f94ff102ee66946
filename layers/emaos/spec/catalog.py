"""What the engine knows of a project's code without importing it."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel


class Traits(BaseModel):
    read_only: bool = False
    idempotent: bool = False
    approval: bool = False
    polling: bool = False
    timeout: float = 60
    resource: str | None = None

    @property
    def repeatable(self) -> bool:
        return self.read_only or self.idempotent

    def tightened(self, deployed: "Traits") -> "Traits":
        """A run's settings meet newer code: of each promise, the more careful holds."""
        changes = {
            "read_only": self.read_only and deployed.read_only,
            "idempotent": self.repeatable and deployed.repeatable,
            "approval": self.approval or deployed.approval,
            "timeout": deployed.timeout,
        }
        return self.model_copy(update=changes)


class ToolSpec(Traits):
    name: str
    description: str
    parameters: dict[str, Any]
    file_parameters: list[str] = []
    code: str | None = None
    """The digest of the code behind a tool with side effects."""
    source: Literal["project", "built-in", "server"] = "project"

    @property
    def traits(self) -> Traits:
        first = next(iter(self.parameters.get("properties", {})), None)
        return Traits.model_validate(self.model_dump() | {"resource": self.resource or first})


class CheckSpec(BaseModel):
    parameters: list[str]
    file_parameters: list[str] = []


class ClassSpec(BaseModel):
    json_schema: dict[str, Any]
    has_validators: bool


class Catalog(BaseModel):
    tools: dict[str, ToolSpec] = {}
    checks: dict[str, CheckSpec] = {}
    classes: dict[str, ClassSpec] = {}
    groups: dict[str, list[str]] = {}
    """Names that stand for several tools, such as an MCP server's."""
    unavailable: dict[str, tuple[str, str]] = {}
    """Servers whose tools could not be listed, each with the cause and the fix."""

    def only(self, names: Collection[str]) -> "Catalog":
        return Catalog(
            tools={name: spec for name, spec in self.tools.items() if name in names},
            checks={name: spec for name, spec in self.checks.items() if name in names},
            classes={name: spec for name, spec in self.classes.items() if name in names},
        )
