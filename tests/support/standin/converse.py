"""Reading Bedrock's requests, and writing its replies."""

import json
import math
import re
import uuid
import zlib
from collections.abc import Iterator
from typing import Any

from .instances import Json, instance

DEFAULT_OUT = 20
NO_SAMPLING = ("claude-opus-5", "claude-sonnet-5", "claude-haiku-5")
NO_FORCED_TOOL = ("claude-opus-5-6", "claude-sonnet-5-6")


def _tokens(text: str) -> int:
    return math.ceil(len(text) / 4)


def blocks_of(body: Json) -> list[Json]:
    return [*body.get("system", []), *(b for m in body.get("messages", []) for b in m["content"])]


def texts_of(blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        if "text" in block:
            yield block["text"]
        elif "json" in block:
            yield json.dumps(block["json"])
        elif "toolUse" in block:
            yield json.dumps(block["toolUse"]["input"])
        elif "toolResult" in block:
            yield from texts_of(block["toolResult"]["content"])


def tools_of(body: Json) -> list[Json]:
    return [t["toolSpec"] for t in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in t]


def schema_of(body: Json) -> str:
    text_format = body.get("outputConfig", {}).get("textFormat")
    return str(text_format["structure"]["jsonSchema"]["schema"]) if text_format else ""


def refusal_of(model: str, body: Json) -> str | None:
    """Why Bedrock would reject this request, if it would."""
    messages, blocks = body.get("messages", []), blocks_of(body)
    if not messages or messages[0]["role"] != "user":
        return "A conversation must start with a user message."
    if not all(m["content"] for m in messages) or any(
        not b.get("text", "x").strip() for b in blocks
    ):
        return "A message is empty or the text field in a ContentBlock is blank."
    if "toolConfig" not in body and any("toolUse" in b or "toolResult" in b for b in blocks):
        return "The toolConfig field must be defined when using toolUse and toolResult blocks."
    pending: list[str] = []
    for index, content in enumerate([m["content"] for m in messages] + [[]]):
        results = sorted(b["toolResult"]["toolUseId"] for b in content if "toolResult" in b)
        if results != pending:
            return f"Expected toolResult blocks for {pending} at messages.{index}, got {results}."
        pending = sorted(b["toolUse"]["toolUseId"] for b in content if "toolUse" in b)
    if any(name in model for name in NO_SAMPLING):
        extra = body.get("additionalModelRequestFields") or {}
        given = {*body.get("inferenceConfig", {}), *extra, *extra.get("thinking", {})}
        if banned := given & {"temperature", "topP", "top_p", "budget_tokens"}:
            return f"This model does not support {', '.join(sorted(banned))}."
    choice = body.get("toolConfig", {}).get("toolChoice", {})
    if any(name in model for name in NO_FORCED_TOOL) and choice.keys() & {"any", "tool"}:
        return "This model does not support toolChoice any or tool."
    return None


def _tool_use(name: str, arguments: Any) -> Json:
    return {
        "toolUse": {"toolUseId": f"tooluse_{uuid.uuid4().hex}", "name": name, "input": arguments}
    }


def _content(body: Json, reply: Json, text: str) -> list[Json]:
    """The scripted blocks, or else `text` in the form that the request asks for."""
    uses = [reply["tool"]] if "tool" in reply else reply.get("tools", [])
    if uses or "text" in reply:
        said = [{"text": reply["text"]}] if "text" in reply else []
        return said + [_tool_use(use["name"], use.get("input", {})) for use in uses]
    fields = reply.get("json", {})
    if schema := schema_of(body):
        return [{"text": json.dumps(instance(json.loads(schema), text, fields))}]
    choice, tools = body.get("toolConfig", {}).get("toolChoice", {}), tools_of(body)
    fitting = [t for t in tools if {*fields} <= {*t["inputSchema"]["json"].get("properties", {})}]
    if "tool" in choice:
        tools = [t for t in tools if t["name"] == choice["tool"]["name"]]
    elif "any" in choice:
        tools = fitting or tools
    else:
        tools = fitting if "json" in reply else []
    if tools:
        arguments = instance(tools[-1]["inputSchema"]["json"], text, fields)
        return [_tool_use(tools[-1]["name"], arguments)]
    return [{"text": json.dumps(fields) if "json" in reply else text}]


def _clip(block: Json, share: float) -> Json:
    if "text" in block:
        return {"text": block["text"][: max(1, round(len(block["text"]) * share))]}
    return _tool_use(block["toolUse"]["name"], {})


def answer_to(body: Json, reply: Json, step: str | None, out: int | None, prompt: str) -> Json:
    """A Converse response. It is billed `out` tokens if the marker gave any, else by length."""
    size, tag = 4 * (DEFAULT_OUT if out is None else out), f"<<{step or 'reply'}>>"
    content = _content(body, reply, (tag + " foo" * size)[: max(size, len(tag))])
    wanted = _tokens("".join(texts_of(content))) if out is None else out
    paid = min(wanted, body.get("inferenceConfig", {}).get("maxTokens", wanted))
    stop = "tool_use" if any("toolUse" in block for block in content) else "end_turn"
    if paid < wanted:
        content, stop = [_clip(block, paid / wanted) for block in content], "max_tokens"
    usage = {"inputTokens": _tokens(prompt), "outputTokens": paid, **reply.get("usage", {})}
    usage.setdefault("totalTokens", sum(n for key, n in usage.items() if key.endswith("Tokens")))
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reply.get("stop", stop),
        "usage": usage,
    }


def embedding_of(body: Json) -> Json:
    vector = [0.0] * body.get("dimensions", 1024)
    for word in re.findall(r"\w+", body["inputText"].lower()):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    norm = math.hypot(*vector) or 1
    return {
        "embedding": [value / norm for value in vector],
        "inputTextTokenCount": _tokens(body["inputText"]),
    }
