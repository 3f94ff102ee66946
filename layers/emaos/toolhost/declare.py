"""What a tool's author uses: the decorator, and the ways that a call can end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from emaos.spec.catalog import Traits

F = TypeVar("F", bound=Callable[..., Any])

TRAITS = "__emaos_tool__"
MAX_TIMEOUT = 840


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    read_only: bool = False,
    idempotent: bool = False,
    approval: bool = False,
    polling: bool = False,
    timeout: float = 60,
    resource: str | None = None,
) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **traits: Any) -> Any:
    """Make a function a tool. It is taken to have side effects unless it says otherwise.

    `idempotent` allows a retry with the same `ToolContext.idempotency_key`. `approval` waits
    for a person before each call. `polling` exempts it from the loop guard. `resource` names
    the argument that says what is edited (by default the first).
    """
    checked = Traits.model_validate(traits, extra="forbid")
    if not 0 < checked.timeout <= MAX_TIMEOUT:
        raise ValueError(f"a tool's timeout is at most {MAX_TIMEOUT} s; return Suspend for longer")

    def mark(function: F) -> F:
        setattr(function, TRAITS, checked)
        return function

    return mark(function) if function else mark


@dataclass(frozen=True)
class Partial:
    """Return this for incomplete work: the step, and so the run, become `partial`."""

    value: Any
    reason: str


@dataclass(frozen=True)
class Suspend:
    """Return this while outside work goes on, to be called again with `ToolContext.state`."""

    state: Any
    seconds: int = 10


class ToolError(Exception):
    """The call failed, and trying it again would not help."""


class OutcomeUnknown(Exception):
    """The side effect may or may not have happened, so a person must decide."""
