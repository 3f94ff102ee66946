"""A conversation that has grown too long starts again, from a record of its calls.

Its old turns are not edited instead, since a model's thinking is bound to all that came before it.
"""

from collections.abc import Sequence

from emaos.base.encoding import clip
from emaos.providers.markup import paragraphs, section
from emaos.providers.messages import Call, CallResult, Message, Reply
from emaos.providers.tokens import size_of
from emaos.spec.gist import gist
from emaos.steps.agent.overflow import Overflow

BYTES_A_TOKEN = 2
"""Fewer than most text has, so that a guess errs on the safe side."""
_PREFACE = "You have already made these calls for the task. Do not make them again."
_GO_ON = "Go on with the task from there, or answer."


def is_due(reply: Reply, results: Message, longest: int) -> bool:
    new = size_of(*(result.text for result in results.results)) // BYTES_A_TOKEN
    return reply.tokens.input + reply.tokens.output + new > longest


def compacted(
    opening: Message,
    calls: Sequence[tuple[str, Call, CallResult]],
    said: str,
    overflow: Overflow,
    tokens: int,
) -> Message:
    """The latest results stay whole, in about this many tokens. The others can still be read."""
    whole: list[str] = []
    room, aside = tokens * BYTES_A_TOKEN, []
    for name, call, result in reversed(calls):
        head = f"{call.name}({gist(call.arguments)})"
        room -= size_of(head, result.text)
        if room > 0 or not whole:
            whole.append(section("tool_call", f"{head}\n{result.text}"))
        else:
            aside.append(f"{head} {overflow.put_aside(name, result.text)}")
    listed = overflow.opening("earlier_calls", "\n".join(aside), tokens)
    older = section("earlier_calls", listed, order="the latest first") if aside else ""
    last = f"You last said: {clip(said, tokens // 2)}" if said else ""
    text = paragraphs(opening.text, _PREFACE, older, *reversed(whole), last, _GO_ON)
    return opening.model_copy(update={"text": text})
