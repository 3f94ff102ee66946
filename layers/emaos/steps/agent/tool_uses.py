"""An agent's tool calls, and what came of each."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from emaos.base.encoding import clip, to_text
from emaos.base.errors import Code
from emaos.documents.files import File
from emaos.engine.tool_calls.arguments import without_defaults
from emaos.engine.vote import ballot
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
    uses: Sequence[ToolUse], earlier: Sequence[EarlierCall], specs: dict[str, ToolSpec], prompt: str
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
    told = "\n".join([prompt, *(use.text for use in uses if not use.is_error)])
    return [
        f"{tool}({clip(describe(old), 100)}) {outcome}"
        for turn, tool, old, outcome, was_valid in failed
        if not any(
            not was_valid or _corrects(new, old, specs[tool], told)
            for later, name, new in made
            if later > turn and name == tool
        )
    ]


def _corrects(new: dict[str, Any], old: dict[str, Any], spec: ToolSpec, told: str) -> bool:
    """Whether the new call is the old one put right, and not another job."""
    new, old = without_defaults(new, spec), without_defaults(old, spec)
    changed = {key for key in {*new, *old} if ballot(new.get(key)) != ballot(old.get(key))}
    if any(_is_in(old.get(key), told) and _is_in(new.get(key), told) for key in changed):
        return False  # Such as two payees, both of whom the task names.
    return len(changed) <= 1 or spec.traits.resource not in changed


def _is_in(value: Any, text: str) -> bool:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return bool(parts) and all(_is_in(part, text) for part in parts)
    word = re.escape(to_text(value).removesuffix(".0"))
    return value not in (None, "") and bool(re.search(rf"(?i)(?<!\w){word}(?!\w)", text))
