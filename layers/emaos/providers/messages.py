"""Requests and replies, in one form for every provider."""

from typing import Any, Self

from pydantic import BaseModel, model_validator

from emaos.base.encoding import nests_deeper
from emaos.documents.files import File
from emaos.spec.format import MAX_RESULT_NESTING, Effort
from emaos.spec.models import Guardrail, Tokens

SUMMARY = "A summary."
"""It opens the note on a handoff whose original can be read."""
READ_RESULT = "read_result"
ANSWER = "answer"
"""Structured output is a call to this tool, since that works on every model."""


class ToolDefinition(BaseModel):
    """A tool, as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]

    def as_function(self) -> dict[str, Any]:
        return {"type": "function", "function": self.model_dump()}


class Call(BaseModel):
    id: str
    name: str
    arguments: Any


class CallResult(BaseModel):
    id: str
    text: str
    is_error: bool = False


class Reply(BaseModel):
    text: str = ""
    calls: list[Call] = []
    reasoning: str = ""
    blocks: list[Any] = []
    """The provider's own content, where it must be sent back unchanged."""
    stop: str
    tokens: Tokens

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        if any(nests_deeper(call.arguments, MAX_RESULT_NESTING) for call in self.calls):
            self.calls, self.blocks, self.stop = [], [], "malformed_tool_use"
        return self


class Rejection(BaseModel):
    draft: str
    feedback: str


class Message(BaseModel):
    """What the model is told in one turn."""

    text: str = ""
    files: list[File] = []
    results: list[CallResult] = []
    rejection: Rejection | None = None
    """Follows as two more turns: the model's earlier answer, and what was said of it."""


class ModelRequest(BaseModel):
    system: str
    history: list[tuple[Message, Reply]] = []
    message: Message
    tools: list[ToolDefinition] = []
    max_tokens: int
    temperature: float | None = None
    effort: Effort | None = None
    guardrail: Guardrail | None = None
    shares_prefix: bool = False
    """Other calls will soon send the same tools and instructions."""
    may_go_on: bool = False
    """The next turn will probably send all of this again."""

    @property
    def must_answer_by_tool(self) -> bool:
        return any(tool.name == ANSWER for tool in self.tools)

    def news(self) -> dict[str, Any]:
        """What this request adds to those before it: together they are the whole prompt."""
        later = {"system", "tools"} if self.history else set()
        return self.model_dump(mode="json", exclude={"history", *later}, exclude_defaults=True)
