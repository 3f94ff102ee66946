"""Holding back a call that may only be an earlier attempt's side effect in other words."""

from collections.abc import Sequence

from emaos.agents import earlier
from emaos.agents.earlier import EarlierCall
from emaos.agents.uses import Use
from emaos.engine.job import Job
from emaos.tools.calls import CallRecord
from emaos.tools.takeover import Takeover

REPLAYED = "[This is the result of the same call in an earlier attempt. It was not made again.]"
_HELD = (
    "If that covers it, go on without this call. Only if it must happen as well, "
    "in addition, repeat it exactly."
)


def objection(
    job: Job, use: Use, record: CallRecord, calls: Sequence[EarlierCall], before: Sequence[Use]
) -> str | None:
    """What to tell the agent in place of making this call, given its `before` turns."""
    if not record.has_effects or record.state != "new" or record.counts:
        return None
    name, resource = use.call.name, record.order.traits.resource
    same_tool = [turn for turn in before if turn.call.name == name]
    warned = [turn for turn in same_tool if turn.is_held_back or turn.is_replayed]
    if any(turn.signature == use.signature for turn in warned):
        return None
    made = [call for call in calls if call.tool == name and call.has_happened]
    held = {turn.signature for turn in warned if turn.is_held_back}
    if any(turn.was_made and turn.signature in held for turn in same_tool):
        # It has insisted once, so only a call on a resource that was already acted on is suspect.
        wanted = use.call.arguments.get(resource)
        made = [call for call in made if call.arguments.get(str(resource)) == wanted]
    made += [earlier.described(job, call) for call in Takeover(job).similar(record.order)]
    return f"Not made. {earlier.note(made)} {_HELD}" if made else None
