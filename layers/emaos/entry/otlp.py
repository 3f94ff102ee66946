"""Sends a finished run to an OTLP receiver, as spans in OpenTelemetry's GenAI conventions."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

from emaos.audit.chain import Line
from emaos.base.encoding import clip, digest, to_text
from emaos.base.xray import trace_id
from emaos.service.story import History, Node, moment
from emaos.spec.definition import Definition
from emaos.spec.settings import Otlp
from emaos.store.events import CheckCalled, ModelCalled, ToolCalled
from emaos.store.paths import ROOT, ancestors_of
from emaos.store.run_store import RunStore
from emaos.toolhost import secrets

REQUEST_CHARACTERS = 1_000_000
TEXT_LENGTH = 100_000

_OPERATION = "gen_ai.operation.name"
_PROVIDERS = {"bedrock": "aws.bedrock", "local": "ollama"}


def export(store: RunStore, settings: Otlp) -> None:
    """Ids follow from the run, so a receiver can tell a repeat, as after a resume."""
    if not store.find_run():
        return
    url = settings.endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    exporter = OTLPSpanExporter(url, headers=_headers(store, settings), timeout=30)
    history = History(store)
    for batch in _batches(_Trace(history, settings.prompts).spans(history.root)):
        if exporter.export(batch) is not SpanExportResult.SUCCESS:
            raise ConnectionError(f"{url} did not take the trace; check 'otlp:' in emaos.yaml")


def _headers(store: RunStore, settings: Otlp) -> dict[str, str]:
    if not settings.secret:
        return {}
    text = secrets.read(store.deployment, store.tenant, settings.secret)
    pairs = [pair.strip().partition("=") for pair in text.split(",")]
    if not all(name.replace("-", "_").isidentifier() and v.isprintable() for name, _, v in pairs):
        # The HTTP library's own complaint would put the value in the log.
        raise ValueError(f"secret '{settings.secret}' must read NAME=VALUE,NAME=VALUE")
    return {name: value for name, _, value in pairs}


def _batches(spans: list[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    first = size = 0
    for end, span in enumerate(spans, 1):
        size += len(str(span.attributes))
        if size > REQUEST_CHARACTERS or end == len(spans):
            yield spans[first:end]
            first, size = end, 0


class _Trace:
    def __init__(self, history: History, prompts: bool) -> None:
        self._run, self._blobs, self._prompts = history.run, history.store.blobs, prompts
        self._id = (trace_id(self._run.trace) or digest(history.store.pk)).replace("-", "")[-32:]
        self._resource = Resource({"service.name": history.store.deployment.resources.name})
        models = self._blobs.load_as(Definition, self._run.definition).models.values()
        self._providers = {m.id: _PROVIDERS.get(m.provider, m.provider) for m in models}
        self._calls: dict[str, list[Line]] = {path: [] for path in history.nodes}
        for entry in history.entries:
            if entry["type"] in (ModelCalled.type, ToolCalled.type, CheckCalled.type):
                # A step that a retry has replaced leaves its calls to the step around it.
                path = entry["step_id"] or ROOT
                known = [step for step in (*ancestors_of(path), path) if step in history.nodes]
                self._calls[known[-1]].append(entry)

    def spans(self, node: Node) -> list[ReadableSpan]:
        """Those of the step and of all inside it."""
        if not (record := node.record):
            return []
        run, calls = self._run, self._calls[node.path]
        inside = [self._call(node, entry) for entry in calls]
        inside += [span for child in node.children for span in self.spans(child)]
        name, attributes = node.path, {"emaos.step": node.path, "emaos.status": node.status}
        attributes |= {"emaos.kind": record.kind}
        if node.path == ROOT:
            name = f"invoke_workflow {run.workflow}"
            attributes |= {_OPERATION: "invoke_workflow", "gen_ai.workflow.name": run.workflow}
        elif record.kind == "agent":
            agent = next((entry["agent"] for entry in calls if "agent" in entry), node.path)
            name = f"invoke_agent {agent}"
            attributes |= {_OPERATION: "invoke_agent", "gen_ai.agent.name": agent}
        # A record knows only its last start, and a resumed step has calls from before.
        times = [int(1e9 * t) for t in (node.start or run.created, node.end or run.created)]
        times += [t for span in inside for t in (span.start_time, span.end_time) if t]
        about = {**attributes, "emaos.attempts": record.attempts}
        about["error.type"] = node.error.code if node.error else None
        own = self._span(f"step#{node.path}", node.parent, name, min(times), max(times), about)
        return [own, *inside]

    def _call(self, node: Node, entry: Line) -> ReadableSpan:
        start = entry.get("started") or moment(entry) - entry["seconds"]
        attributes = {"emaos.attempt": entry["attempt"]}
        if entry["type"] == ModelCalled.type:
            name, tokens = f"chat {entry['model']}", entry["tokens"]
            attributes |= {
                _OPERATION: "chat",
                "gen_ai.provider.name": self._providers.get(entry["model"]),
                "gen_ai.system": self._providers.get(entry["model"]),  # For older receivers.
                "gen_ai.agent.name": entry["agent"],
                "gen_ai.request.model": entry["model"],
                "gen_ai.usage.input_tokens": tokens["input"],
                "gen_ai.usage.output_tokens": tokens["output"],
                "gen_ai.usage.cache_read.input_tokens": tokens["cache_read"],
                "gen_ai.usage.cost": float(entry["usd"]),
            }
        else:
            name = f"execute_tool {entry['tool']}"
            attributes |= {
                _OPERATION: "execute_tool",
                "gen_ai.tool.name": entry["tool"],
                "gen_ai.tool.call.id": entry["call"],
                "error.type": "tool_error" if "error" in entry else None,
            }
        attributes |= _content(self._blobs.with_values(entry)) if self._prompts else {}
        times = int(1e9 * start), int(1e9 * (start + entry["seconds"]))
        return self._span(digest(entry), node, name, *times, attributes)

    def _span(
        self, key: str, parent: Node | None, name: str, start: int, end: int, about: dict[str, Any]
    ) -> ReadableSpan:
        def context(key: str) -> SpanContext:
            return SpanContext(int(self._id, 16), int(digest(self._id, key)[:16], 16), False)

        run, error = self._run, about.get("error.type")
        about |= {"emaos.run_id": run.id, "emaos.tenant": run.tenant}
        about["gen_ai.conversation.id"] = run.id
        return ReadableSpan(
            name,
            context(key),
            context(f"step#{parent.path}") if parent else None,
            self._resource,
            {key: value for key, value in about.items() if value is not None},
            kind=SpanKind.CLIENT if about.get(_OPERATION) == "chat" else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, error) if error else Status(),
            start_time=start,
            end_time=end,
            instrumentation_scope=InstrumentationScope("emaos"),
        )


def _content(entry: Line) -> dict[str, str]:
    if entry["type"] == ModelCalled.type:
        reply = entry["reply"]["reply"]
        said = [{"type": "text", "content": reply["text"]}] if reply["text"] else []
        said += [{"type": "tool_call", **call} for call in reply["calls"]]
        answer = {"role": "assistant", "parts": said, "finish_reason": reply["stop"]}
        asked = {"role": "user", "parts": [{"type": "text", "content": to_text(entry["prompt"])}]}
        content: dict[str, Any] = {"input.messages": [asked], "output.messages": [answer]}
    else:
        result = entry.get("result", entry.get("error"))
        content = {"tool.call.arguments": entry["arguments"], "tool.call.result": result}
    return {f"gen_ai.{key}": clip(to_text(value), TEXT_LENGTH) for key, value in content.items()}
