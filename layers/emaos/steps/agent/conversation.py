"""The agent loop. It starts from the top in every invocation, and the journal replays the past."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from emaos.base.encoding import to_json
from emaos.base.errors import Code, StepFailure
from emaos.engine import model_calls
from emaos.engine.job import StepJob
from emaos.providers.markup import paragraphs
from emaos.providers.messages import (
    ANSWER,
    CallResult,
    Message,
    ModelRequest,
    Reply,
    ToolDefinition,
)
from emaos.spec.format import Agent
from emaos.spec.models import Model
from emaos.spec.schemas import object_of, violations
from emaos.steps.agent import compaction
from emaos.steps.agent.toolbox import Toolbox

REPAIRS = 2
MORE_ROOM = (1, 4, 16)
_MALFORMED = ("malformed_model_output", "malformed_tool_use")
_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


@dataclass
class Conversation:
    job: StepJob
    name: str
    agent: Agent
    model: Model
    schema: dict[str, Any] | None = None
    toolbox: Toolbox | None = None
    examine: Callable[[Any], list[str]] = lambda answer: []
    """Finds what is wrong with an answer beyond its schema."""
    invalid: Code = "invalid_output"
    reasoning: list[str] = field(default_factory=list)

    def answer(self, message: Message) -> Any:
        request, repairs = self._opening(message), 0
        for turn in range(self.agent.max_turns + REPAIRS):
            if turn - repairs >= self.agent.max_turns:
                break
            reply = self._whole_reply(request, turn)
            if reply.stop in _MALFORMED:
                problems = ["the reply was malformed"]
            elif self.toolbox and any(c.name != ANSWER or not self.schema for c in reply.calls):
                self.reasoning += filter(None, [reply.reasoning, reply.text])
                request = _continued(request, reply, self.toolbox.use(turn, reply.calls))
                request = self._within_context(request, message)
                continue
            else:
                self.reasoning += filter(None, [reply.reasoning])
                value, problems = self._read(reply)
                if not problems:
                    return value
                request = _continued(request, reply, _complaint(reply, problems))
            if (repairs := repairs + 1) > REPAIRS:
                raise StepFailure(self.invalid, f"after {REPAIRS} repairs: {'; '.join(problems)}")
        turns = self.agent.max_turns
        cause = f"no answer after {turns} turns; raise max_turns if more are needed"
        raise StepFailure("loop_detected", cause)

    def _opening(self, message: Message) -> ModelRequest:
        agent, tools = self.agent, self.toolbox.definitions() if self.toolbox else []
        if self.schema:
            description = "Give your final answer. Always finish by calling this."
            schema = _as_object(self.schema)
            tools.append(ToolDefinition(name=ANSWER, description=description, parameters=schema))
        return ModelRequest(
            system=agent.instructions,
            message=message,
            tools=tools,
            max_tokens=agent.max_tokens,
            temperature=agent.temperature_after(len(self.job.feedback)),
            effort="high" if agent.thinking is True else agent.thinking or None,
            guardrail=self.job.definition.guardrail,
            shares_prefix=self.job.is_one_of_many,
            may_go_on=bool(agent.tools or agent.delegates),
        )

    def _within_context(self, request: ModelRequest, opening: Message) -> ModelRequest:
        assert self.toolbox
        longest, reply = self.model.longest_prompt(request.max_tokens), request.history[-1][1]
        if not compaction.is_due(reply, request.message, longest):
            return request
        shown, overflow = self.toolbox.shown, self.toolbox.overflow
        message = compaction.compacted(opening, shown, reply.text, overflow, longest // 4)
        return request.model_copy(update={"history": [], "message": message})

    def _whole_reply(self, request: ModelRequest, turn: int) -> Reply:
        """A reply that was cut off is never read. The request is made again with more room."""
        limits = sorted({min(request.max_tokens * n, self.model.max_output) for n in MORE_ROOM})
        for limit in limits:
            roomier = request.model_copy(update={"max_tokens": limit})
            reply = model_calls.ask(self.job, f"{self.name}:{turn}:{limit}", self.model, roomier)
            if reply.stop in ("end_turn", "tool_use", *_MALFORMED):
                return _with_distinct_ids(reply)
            if reply.stop == "model_context_window_exceeded":
                raise StepFailure("truncated", "the model's context window is full; split the task")
            if reply.stop != "max_tokens":
                cause = f"the model stopped with {reply.stop}: {reply.text}"
                raise StepFailure("model_error", cause)
        cause = f"the reply was cut off at {limits[-1]} tokens; raise max_tokens"
        raise StepFailure("truncated", cause)

    def _read(self, reply: Reply) -> tuple[Any, list[str]]:
        if not self.schema:
            is_empty = not reply.text.strip()
            return reply.text, ["the reply was empty"] if is_empty else self.examine(reply.text)
        if len(reply.calls) > 1:
            return None, [f"call '{ANSWER}' once only"]
        try:
            value = reply.calls[0].arguments if reply.calls else _json_in(reply.text)
            to_json(value)
        except (ValueError, RecursionError):
            return None, [f"the reply is not JSON; give it by calling '{ANSWER}'"]
        if not _is_object(self.schema) and isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        return value, violations(value, self.schema) or self.examine(value)


def _json_in(text: str) -> Any:
    fenced = _FENCED.findall(text) if not text.lstrip().startswith(("{", "[")) else []
    return json.loads(fenced[0] if len(fenced) == 1 else text)


def _is_object(schema: dict[str, Any]) -> bool:
    return schema.get("type", "object" if "properties" in schema else None) == "object"


def _as_object(schema: dict[str, Any]) -> dict[str, Any]:
    """A tool's arguments are always an object."""
    return {**schema, "type": "object"} if _is_object(schema) else object_of(value=schema)


def _with_distinct_ids(reply: Reply) -> Reply:
    if len({call.id for call in reply.calls}) == len(reply.calls):
        return reply
    calls = [call.model_copy(update={"id": f"{call.id}-{n}"}) for n, call in enumerate(reply.calls)]
    return reply.model_copy(update={"calls": calls, "blocks": []})


def _complaint(reply: Reply, problems: list[str]) -> Message:
    text = paragraphs("That answer cannot be used:", *(f"- {p}" for p in problems), "Answer again.")
    results = [CallResult(id=call.id, text=text, is_error=True) for call in reply.calls]
    return Message(results=results) if results else Message(text=text)


def _continued(request: ModelRequest, reply: Reply, message: Message) -> ModelRequest:
    history = [*request.history, (request.message, reply)]
    return request.model_copy(update={"history": history, "message": message})
