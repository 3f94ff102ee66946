"""An agent's tool calls, and what came of each."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from emaos.base.encoding import clip
from emaos.base.errors import Code
from emaos.documents.files import File
from emaos.providers.messages import Call
from emaos.spec.catalog import ToolSpec
from emaos.spec.expressions import describe
from emaos.steps.agent.earlier import EarlierCall


class ToolUse(BaseModel):
    """One call, and what came of it. Only the runtime writes these."""

    call: Call
    turn: int = 0
    occurrence: int = 1
    signature: str = ""
    text: str = ""
    is_error: bool = False
    is_open: bool = True
    was_made: bool = False
    is_replayed: bool = False
    is_held_back: bool = False
    is_owed: bool = False
    """It was to have a side effect, and has had none."""
    is_personal: bool = False
    hint: str = ""
    refusal: Code | None = None
    """A guard said no. If the agent insists, the step fails with this code."""
    files: list[File] = []
    missing: list[str] = []

    def close(self, text: str, *, is_error: bool = True, refusal: Code | None = None) -> None:
        self.text, self.is_error, self.refusal, self.is_open = text, is_error, refusal, False


def flags(uses: Sequence[ToolUse]) -> list[str]:
    made = {use.signature for use in uses if use.was_made}
    failed = (u for u in uses if u.is_error and not (u.is_held_back and u.signature in made))
    how = {True: "was held back", False: "failed"}
    return sorted({f"a call to {use.call.name} {how[use.is_held_back]}" for use in failed})


def never_made(
    uses: Sequence[ToolUse], earlier: Sequence[EarlierCall], specs: dict[str, ToolSpec]
) -> list[str]:
    """The side effects that the agent tried and failed to have, whatever its answer says."""
    made = [(-1, c.tool, c.arguments) for c in earlier if c.has_happened]
    made += [(u.turn, u.call.name, u.call.arguments) for u in uses if u.was_made and not u.is_owed]
    failed = [(-2, c.tool, c.arguments, c.outcome, True) for c in earlier if c.is_owed]
    failed += [
        (use.turn, use.call.name, use.call.arguments, f"did not happen: {use.text}", use.was_made)
        for use in uses
        if use.is_owed
    ]
    return [
        f"{tool}({clip(describe(given), 100)}) {outcome}"
        for turn, tool, given, outcome, was_valid in failed
        if not any(
            later > turn and name == tool and (not was_valid or _corrects(new, given, specs[tool]))
            for later, name, new in made
        )
    ]


def _corrects(new: dict[str, Any], old: dict[str, Any], spec: ToolSpec) -> bool:
    """A call on another resource that also differs in something else is another job."""
    changed = {key for key in {*new, *old} if new.get(key) != old.get(key)}
    return len(changed) <= 1 or spec.traits.resource not in changed
