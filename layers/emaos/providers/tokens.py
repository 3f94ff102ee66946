"""The most tokens that a request can take, which is reserved before it is sent."""

from collections.abc import Callable
from dataclasses import dataclass

from emaos.base.encoding import to_json
from emaos.base.errors import StepFailure
from emaos.documents import Unreadable
from emaos.documents.files import File
from emaos.providers.markup import section
from emaos.providers.messages import ModelRequest, Reply

CALL_SECONDS = 780
MESSAGE_OVERHEAD = 24
TOOL_OVERHEAD = 700
"""Providers add a prompt of their own when tools are offered."""


@dataclass
class Prepared:
    input_at_most: int
    send: Callable[[], Reply]
    """Makes at most one request that is served. Any error but NotServed may have been billed."""


def tokens_at_most(request: ModelRequest, newest: int) -> int:
    """No tokenizer makes more than one token of a byte, so this bound holds for any text.

    `newest` bounds the newest message. What came before it has been counted for real.
    """
    if request.history:
        _, reply = request.history[-1]
        said = size_of(reply.text, *(to_json(call.model_dump()) for call in reply.calls))
        earlier = reply.tokens.input + max(reply.tokens.output, said)
    else:
        definitions = [to_json(tool.model_dump()) for tool in request.tools]
        earlier = size_of(request.system, *definitions) + (TOOL_OVERHEAD if definitions else 0)
    return earlier + newest


def size_of(*texts: str) -> int:
    return sum(len(text.encode()) + MESSAGE_OVERHEAD for text in texts)


def file_as_text(file: File) -> str:
    try:
        return section("file", file.text, name=file.name)
    except Unreadable as problem:
        raise StepFailure("invalid_input", f"{file.name} cannot be read: {problem}") from problem
