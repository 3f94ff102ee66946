"""Between emaos's messages and LangChain's."""

import base64
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from emaos.providers.messages import Call, Message, ModelRequest, Reply
from emaos.spec.models import Tokens


def to_langchain(
    request: ModelRequest, system: Any, content: Callable[[Message], Any]
) -> list[BaseMessage]:
    """`system` and `content` give text, or blocks in the provider's own form."""
    messages: list[BaseMessage] = [SystemMessage(system)] if system else []
    for message, reply in [*request.history, (request.message, None)]:
        for result in message.results:
            status = "error" if result.is_error else "success"
            messages.append(ToolMessage(result.text, tool_call_id=result.id, status=status))
        messages += [HumanMessage(told)] if (told := content(message)) else []
        if rejection := message.rejection:
            messages += [AIMessage(rejection.draft), HumanMessage(rejection.feedback)]
        messages += [_said(reply)] if reply else []
    return messages


def _said(reply: Reply) -> AIMessage:
    if reply.blocks:
        return AIMessage(_with_redacted(reply.blocks, base64.b64decode))
    calls = [{"id": c.id, "name": c.name, "args": c.arguments} for c in reply.calls]
    return AIMessage(reply.text, tool_calls=calls)


def from_langchain(said: AIMessage, stop: str) -> Reply:
    blocks: list[Any] = said.content if isinstance(said.content, list) else []
    thoughts = [b["reasoning_content"] for b in blocks if b["type"] == "reasoning_content"]
    reasoning = "\n".join(thought.get("text") or "" for thought in thoughts)
    kept = _with_redacted(blocks, lambda data: base64.b64encode(data).decode()) if thoughts else []
    return Reply(
        text=said.text,
        calls=[Call(id=str(c["id"]), name=c["name"], arguments=c["args"]) for c in said.tool_calls],
        reasoning=reasoning or said.additional_kwargs.get("reasoning_content", ""),
        blocks=kept,
        stop=stop,
        tokens=_tokens(said.usage_metadata),
    )


def _tokens(usage: Any) -> Tokens:
    """LangChain reports cache writes under one name or under two others, never both."""
    details = usage.get("input_token_details", {})
    return Tokens(
        input=usage["input_tokens"],
        output=usage["output_tokens"],
        cache_read=details.get("cache_read", 0),
        cache_write=details.get("cache_creation", 0) + details.get("ephemeral_5m_input_tokens", 0),
        cache_write_1h=details.get("ephemeral_1h_input_tokens", 0),
    )


def _with_redacted(blocks: list[Any], convert: Any) -> list[Any]:
    """Redacted thinking is bytes, which the journal holds as base64."""
    return [
        {**block, "reasoning_content": {"redacted_content": convert(data)}}
        if (data := block.get("reasoning_content", {}).get("redacted_content"))
        else block
        for block in blocks
    ]
