"""Holding back a call that may only be an earlier attempt's side effect in other words."""

from collections.abc import Sequence

from emaos.engine.job import StepJob
from emaos.engine.tool_calls.takeover import Takeover
from emaos.steps.agent import earlier
from emaos.steps.agent.earlier import EarlierCall
from emaos.steps.agent.tool_uses import ToolUse
from emaos.store.calls import CallRecord, CallRequest

REPLAYED = "[This is the result of the same call in an earlier attempt. It was not made again.]"
_HELD = (
    "If that covers it, go on without this call. Only if it must happen as well, "
    "in addition, repeat it exactly."
)


class Repeats:
    def __init__(
        self, job: StepJob, calls: Sequence[EarlierCall], turns: Sequence[ToolUse]
    ) -> None:
        """`calls` are those of earlier attempts, and `turns` has this attempt's so far."""
        self._job, self._calls, self._turns = job, calls, turns

    def suspects(self, use: ToolUse, request: CallRequest) -> list[EarlierCall]:
        """The earlier calls that this one may be a rewording of."""
        if self._insists(use):
            return []
        made = [call for call in self._calls if call.tool == request.name and call.has_happened]
        held = {t.signature for t in self._turns if t.is_held_back and t.call.name == request.name}
        if not any(turn.was_made and turn.signature in held for turn in self._turns):
            return made
        # It has insisted once, so only a call on a resource that was already acted on is suspect.
        key = str(request.traits.resource)
        return [call for call in made if call.arguments.get(key) == use.call.arguments.get(key)]

    def objection(self, use: ToolUse, record: CallRecord) -> str | None:
        """What to tell the agent in place of making this call."""
        if not record.has_effects or record.state != "new" or record.counts or self._insists(use):
            return None
        similar = Takeover(self._job).similar(record.request)
        made = self.suspects(use, record.request)
        made += [earlier.described(self._job, call) for call in similar]
        return f"Not made. {earlier.note(made)} {_HELD}" if made else None

    def _insists(self, use: ToolUse) -> bool:
        warned = (turn for turn in self._turns if turn.is_held_back or turn.is_replayed)
        return any(turn.signature == use.signature for turn in warned)
