"""Tool calls for a model that has none: its reply is held to a JSON Schema instead."""

import json
import re
from typing import Any

from emaos.base.encoding import clip, digest, to_json
from emaos.providers.markup import paragraphs, section
from emaos.providers.messages import (
    ANSWER,
    READ_RESULT,
    SUMMARY,
    Call,
    Message,
    ModelRequest,
    Reply,
    ToolDefinition,
)

REMINDER_LENGTH = 300
_OFFER = re.compile(rf"^\[{re.escape(SUMMARY)} .*{READ_RESULT}.*\]$", re.MULTILINE)
_TEXT_ANSWER = ToolDefinition(
    name=ANSWER,
    description="Give the final answer, once the results of the other tools are enough.",
    parameters={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


def usable_tools(request: ModelRequest) -> list[ToolDefinition]:
    """A small model calls whatever it is offered, so it gets `read_result` only when told to."""
    messages = [*(message for message, _ in request.history), request.message]
    texts = (text for m in messages for text in (m.text, *(r.text for r in m.results)))
    is_told = any(READ_RESULT in _without_offer(text) for text in texts)
    return [tool for tool in request.tools if is_told or tool.name != READ_RESULT]


def _without_offer(text: str) -> str:
    """A summary's original is not offered: the choice alone makes a small model copy its input."""
    return _OFFER.sub(f"[{SUMMARY}]", text)


class Constrained:
    def __init__(self, tools: list[ToolDefinition]) -> None:
        self._is_structured = any(tool.name == ANSWER for tool in tools)
        self._tools = tools if self._is_structured or not tools else [*tools, _TEXT_ANSWER]
        self._has_choice = len(self._tools) > 1

    @property
    def schema(self) -> dict[str, Any] | None:
        if not self._has_choice:
            return self._tools[0].parameters if self._tools else None
        shared = {k: v for t in self._tools for k, v in t.parameters.get("$defs", {}).items()}
        choices = [
            {
                "type": "object",
                "properties": {"tool": {"const": tool.name}, "arguments": tool.parameters},
                "required": ["tool", "arguments"],
            }
            for tool in self._tools
        ]
        return {"anyOf": choices, **({"$defs": shared} if shared else {})}

    def narrowed(self, request: ModelRequest) -> dict[str, Any] | None:
        """The schema, less any tool that the model has just called to no new result."""
        made = [call for _, reply in request.history for call in reply.calls]
        messages = (*(message for message, _ in request.history), request.message)
        results = (result.text for message in messages for result in message.results)
        calls = [(c.name, c.arguments, text) for c, text in zip(made, results, strict=False)]
        stuck = {call[0] for call in calls[-2:] if calls.count(call) > 1} - {ANSWER}
        schema = self.schema
        if schema and self._has_choice:
            offered = zip(self._tools, schema["anyOf"], strict=True)
            schema["anyOf"] = [choice for tool, choice in offered if tool.name not in stuck]
        return schema

    def rewrite(self, request: ModelRequest) -> ModelRequest:
        """The same conversation in plain text."""
        first = request.history[0][0] if request.history else request.message
        task = clip(first.text.strip().rpartition("\n\n")[2], REMINDER_LENGTH)
        history = [(self._plain(told, task), self._spelt(reply)) for told, reply in request.history]
        changes = {"system": paragraphs(request.system, self._manual()), "tools": []}
        changes |= {"history": history, "message": self._plain(request.message, task)}  # type: ignore[dict-item]
        return request.model_copy(update=changes)

    def _manual(self) -> str:
        if not self._has_choice:
            if not self._tools:
                return ""
            return "\n- ".join(["Reply in JSON, with these fields:", *_fields(self._tools[0])])
        lines = [f"- {t.name}({', '.join(_fields(t))}): {t.description}" for t in self._tools]
        rule = 'Reply with one call as JSON: {"tool": NAME, "arguments": {...}}.'
        advice = "Never guess what a tool can tell you, and use each result in the next call."
        return "\n".join(["You have these tools:", *lines, f"{rule} {advice}"])

    def _plain(self, message: Message, task: str) -> Message:
        """A small model that is not reminded of its task copies the last result as its answer."""
        results = [section("tool_result", result.text) for result in message.results]
        may_go_on = results and self._has_choice
        nudge = f"Call the next tool that the task needs, or answer it: {task}" if may_go_on else ""
        text = paragraphs(*results, nudge, _without_offer(message.text))
        return message.model_copy(update={"text": text, "results": []})

    def _spelt(self, reply: Reply) -> Reply:
        calls = [
            {"tool": c.name, "arguments": c.arguments} if self._has_choice else c.arguments
            for c in reply.calls
        ]
        text = "\n".join(map(to_json, calls)) or reply.text
        return reply.model_copy(update={"text": text, "calls": []})

    def read(self, reply: Reply) -> Reply:
        if not self._has_choice or reply.stop != "end_turn":
            return reply
        try:
            choice = json.loads(reply.text)
            name, arguments = choice["tool"], choice["arguments"]
            if name == ANSWER and not self._is_structured:
                return reply.model_copy(update={"text": str(arguments["text"])})
            call = Call(id=digest(reply.text, reply.tokens.input), name=name, arguments=arguments)
        except (ValueError, LookupError, TypeError):
            return reply.model_copy(update={"stop": "malformed_tool_use"})
        return reply.model_copy(update={"text": "", "calls": [call], "stop": "tool_use"})


def _fields(tool: ToolDefinition) -> list[str]:
    """Short, since small models are slow to read, and not JSON, which they would copy."""
    fields = tool.parameters.get("properties", {}).items()
    return [f"{name}: {_describe(field)}" for name, field in fields if isinstance(field, dict)]


def _describe(field: dict[str, Any]) -> str:
    kinds = field.get("enum") or field.get("type", "value")
    kind = " | ".join(map(str, kinds)) if isinstance(kinds, list) else kinds
    return f"{kind} ({field['description']})" if "description" in field else str(kind)
