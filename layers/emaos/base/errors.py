"""The two ways that things go wrong: a person asked for something impossible, or a step failed."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

Code = Literal[
    "budget_exceeded",
    "circuit_open",
    "declined",
    "delegation_cycle",
    "internal_error",
    "invalid_expression",
    "invalid_input",
    "invalid_output",
    "invalid_plan",
    "loop_detected",
    "model_error",
    "not_allowed",
    "outcome_unknown",
    "rejected",
    "timeout",
    "tool_error",
    "truncated",
]


class UserError(Exception):
    """A wrong call, workflow or input. Nothing was spent."""

    def __init__(self, cause: str, *, fix: str = "", place: str = "") -> None:
        super().__init__(cause)
        self.cause, self.fix, self.place = cause, fix, place

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\n  fix: {self.fix}" if self.fix else text


class NotFound(UserError):
    """No such run, step or file for this tenant."""


class Forbidden(UserError):
    """The caller lacks the right."""


class Conflict(UserError):
    """The run or step is not in a state that allows this."""


class StepFailure(Exception):
    """Ends a step as failed."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, message


class Interrupted(StepFailure):
    """A failure from outside the step's own work, so `resume` carries on with the same attempt."""


def unreadable(problem: OSError, path: object, fix: str = "check the path") -> UserError:
    return UserError(str(problem.strerror), fix=fix, place=str(path))


def suggest(name: object, known: Iterable[str]) -> str:
    """The likely fix for a name that is not among the known ones."""
    names = sorted(known)
    by_lower_case = {known_name.lower(): known_name for known_name in names}
    if close := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"did you mean '{by_lower_case[close[0]]}'?"
    return f"use one of: {', '.join(names[:30])}" if names else "declare it first"
