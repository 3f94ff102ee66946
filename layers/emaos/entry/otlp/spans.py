"""A run as a tree of spans in OpenTelemetry's GenAI conventions, read from its records and log."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from emaos.audit.chain import Line
from emaos.audit.log import Log
from emaos.base.encoding import to_json, to_text
from emaos.spec.definition import Definition
from emaos.store.blobs import Ref
from emaos.store.records import ROOT, RunRecord, StepRecord
from emaos.store.run_store import RunStore

OPERATION = "gen_ai.operation.name"
_PROVIDERS = {"bedrock": "aws.bedrock", "local": "ollama"}


@dataclass
class Span:
    key: str
    """Unique in the run, and the same in every export."""
    parent: str | None
    name: str
    start: float
    end: float
    attributes: dict[str, Any]
    error: str | None = None


def spans(store: RunStore, *, prompts: bool) -> Iterator[Span]:
    run, entries = store.run(), Log(store).entries
    models = store.blobs.load_as(Definition, run.definition).models.values()
    providers = {model.id: _PROVIDERS.get(model.provider, model.provider) for model in models}
    calls = []
    agents: dict[str, str] = {}
    for key, entry in entries.items():
        if entry["type"] == "model.called":
            calls.append(_chat(key, entry, providers.get(entry["model"])))
            agents.setdefault(entry["step_id"], entry["agent"])
        elif entry["type"] in ("tool.called", "check.called"):
            calls.append(_tool(key, entry))
    for call in calls if prompts else []:
        call.attributes |= _content(store, entries[call.key])
    steps = [_step(run, record, agents.get(record.path)) for record in store.all_steps()]
    for span in _covering(steps, calls):
        span.attributes |= {"emaos.run_id": run.id, "emaos.tenant": run.tenant}
        span.attributes["gen_ai.conversation.id"] = run.id
        yield span


def _covering(steps: list[Span], calls: list[Span]) -> list[Span]:
    """A step's record knows only its last start, and a resumed step has calls from before."""
    by_key = {step.key: step for step in steps}
    for span in (*calls, *steps):
        above = span
        while above.parent in by_key:
            above = by_key[above.parent]
            above.start, above.end = min(above.start, span.start), max(above.end, span.end)
    return steps + calls


def _step(run: RunRecord, record: StepRecord, agent: str | None) -> Span:
    end = record.ended or run.finished or run.created
    error = record.result and record.result.error
    span = Span(
        key=_key(record.path),
        parent=_key(record.origin.parent) if record.origin else None,
        name=record.path,
        start=record.started or end,
        end=end,
        attributes={"emaos.step": record.path, "emaos.status": record.status},
        error=error.code if error else None,
    )
    span.attributes |= {"emaos.kind": record.kind, "emaos.attempts": record.attempts}
    if record.path == ROOT:
        span.name, span.start = f"invoke_workflow {run.workflow}", run.created
        span.attributes |= {OPERATION: "invoke_workflow", "gen_ai.workflow.name": run.workflow}
    elif record.kind == "agent":
        span.name = f"invoke_agent {agent or record.path}"
        span.attributes |= {OPERATION: "invoke_agent", "gen_ai.agent.name": agent}
    return span


def _chat(key: str, entry: Line, provider: str | None) -> Span:
    tokens, end = entry["tokens"], datetime.fromisoformat(entry["time"]).timestamp()
    attributes = {
        OPERATION: "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.system": provider,  # The older name, which some receivers still go by.
        "gen_ai.agent.name": entry["agent"],
        "gen_ai.request.model": entry["model"],
        "gen_ai.usage.input_tokens": tokens["input"],
        "gen_ai.usage.output_tokens": tokens["output"],
        "gen_ai.usage.cache_read.input_tokens": tokens["cache_read"],
        "gen_ai.usage.cost": float(entry["usd"]),
        "emaos.attempt": entry["attempt"],
    }
    parent, name = _key(entry["step_id"]), f"chat {entry['model']}"
    return Span(key, parent, name, end - entry["seconds"], end, attributes)


def _tool(key: str, entry: Line) -> Span:
    start = entry.get("started") or datetime.fromisoformat(entry["time"]).timestamp()
    attributes = {
        OPERATION: "execute_tool",
        "gen_ai.tool.name": entry["tool"],
        "gen_ai.tool.call.id": entry["call"],
        "emaos.attempt": entry["attempt"],
    }
    parent, name = _key(entry["step_id"]), f"execute_tool {entry['tool']}"
    error = "tool_error" if "error" in entry else None
    return Span(key, parent, name, start, start + entry["seconds"], attributes, error)


def _content(store: RunStore, entry: Line) -> dict[str, str]:
    def load(field: str) -> Any:
        held = entry.get(field, {"value": None})
        return held["value"] if "value" in held else store.blobs.load(Ref(**held))

    if entry["type"] != "model.called":
        return {
            "gen_ai.tool.call.arguments": to_json(load("arguments")),
            "gen_ai.tool.call.result": to_text(load("result" if "result" in entry else "error")),
        }
    reply = load("reply")["reply"]
    said = [{"type": "text", "content": reply["text"]}] if reply["text"] else []
    said += [{"type": "tool_call", **call} for call in reply["calls"]]
    answer = {"role": "assistant", "parts": said, "finish_reason": reply["stop"]}
    asked = {"role": "user", "parts": [{"type": "text", "content": to_text(load("prompt"))}]}
    return {"gen_ai.input.messages": to_json([asked]), "gen_ai.output.messages": to_json([answer])}


def _key(path: str | None) -> str:
    return f"step#{path or ROOT}"
