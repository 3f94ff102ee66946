"""Traces and metrics, received on loopback."""

import json
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from emaos import Client
from emaos.base import xray
from emaos.spec.models import Tokens
from emaos.store import metrics
from emaos.store.events import ModelLost, RunFinished
from emaos.toolhost import secrets
from tests.support.harness import until, use

PRIVATE = "the-merger-with-Globex"
TOOLS = '''
from emaos import tool

@tool(read_only=True)
def lookup(name: str) -> str:
    """Find a supplier."""
    return f"{name} is solvent"
'''
WORKFLOW = f"""
    name: study
    agents:
      analyst: {{model: fast, instructions: Keep {PRIVATE} quiet., tools: [lookup]}}
    steps:
      - id: outer
        steps:
          - {{id: ask, agent: analyst, task: "[[step=ask]] Study {PRIVATE}."}}
      - {{id: check, tool: lookup, with: {{name: "${{{{ steps.outer.output }}}}"}}}}
"""
REQUEST = "Root=1-67891233-abcdef012345678912345678;Parent=53995c3f42cd8ad8;Sampled=1"


class Receiver(BaseHTTPRequestHandler):
    """OTLP over HTTP, read with OpenTelemetry's own message types. It is busy at first."""

    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        server.requests.append((self.path, self.headers))
        self.send_response(200 if len(server.requests) > 1 else 503)
        self.end_headers()
        if len(server.requests) > 1:
            [resource] = ExportTraceServiceRequest.FromString(body).resource_spans
            server.spans += resource.scope_spans[0].spans

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.requests, server.spans = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def daemon(monkeypatch):
    """Returns the documents that the X-Ray daemon has been sent."""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        monkeypatch.setenv("EMAOS_XRAY_ADDRESS", "{}:{}".format(*listener.getsockname()))

        def received():
            while True:
                try:
                    header, document = listener.recv(65536).split(b"\n")
                except BlockingIOError:
                    return
                assert json.loads(header) == {"format": "json", "version": 1}
                yield json.loads(document)

        yield lambda: list(received())


def run_study(app, receiver, **otlp):
    endpoint = f"http://127.0.0.1:{receiver.server_port}/api/otel"
    (app.folder / "tools.py").write_text(TOOLS)
    (app.folder / "emaos.yaml").write_text(json.dumps({"otlp": {"endpoint": endpoint, **otlp}}))
    app.script(ask=[use("lookup", name=PRIVATE), f"{PRIVATE} is on"])
    client = Client(project=app.folder, tenant=app.tenant)
    deployment = client.service(client.project).deployment
    secrets.write(deployment, app.tenant, "otlp", "Authorization=Basic cGs6c2s=, x-project=p")
    run = client.run(app.write(WORKFLOW))
    assert run.status == "complete"
    until(lambda: receiver.spans)
    return run


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def test_a_run_is_one_tree_in_both_places_and_no_prompt_leaves(app, receiver, daemon):
    run = run_study(app, receiver, secret="otlp")

    path, headers = receiver.requests[-1]
    assert (path, headers["Content-Type"]) == ("/api/otel/v1/traces", "application/x-protobuf")
    assert (headers["Authorization"], headers["x-project"]) == ("Basic cGs6c2s=", "p")
    spans = {span.span_id: span for span in receiver.spans}
    chat = "chat global.anthropic.claude-haiku-5-5"
    edges = [(spans[s.parent_span_id].name, s.name) for s in spans.values() if s.parent_span_id]
    assert Counter(edges) == {
        ("invoke_workflow study", "outer"): 1,
        ("outer", "invoke_agent analyst"): 1,
        ("invoke_agent analyst", chat): 2,
        ("invoke_agent analyst", "execute_tool lookup"): 1,
        ("invoke_workflow study", "check"): 1,
        ("check", "execute_tool lookup"): 1,
    }
    trace = xray.trace_id(app.client.service().store(run.id).run().trace)
    for span in spans.values():
        parent = spans.get(span.parent_span_id, span)
        assert parent.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
        assert span.end_time_unix_nano <= parent.end_time_unix_nano
        assert attributes(span)["emaos.run_id"] == run.id
        assert span.trace_id.hex() == trace[2:].replace("-", "")
    chats = [attributes(span) for span in spans.values() if span.name == chat]
    assert sum(call["gen_ai.usage.input_tokens"] for call in chats) == run.usage.input_tokens
    assert {call["gen_ai.provider.name"] for call in chats} == {"aws.bedrock"}

    segments = {s["id"]: s for s in daemon() if s["annotations"].get("run_id") == run.id}
    inner = [s for s in segments.values() if s["parent_id"] in segments]
    assert Counter((segments[s["parent_id"]]["name"], s["name"]) for s in inner) == {
        ("invoke_agent analyst", chat): 2,
        ("tools", "execute_tool lookup"): 2,
    }
    assert {s["annotations"]["step"] for s in inner} == {"outer/ask", "check"}

    sfn = app.client.service().deployment.client("stepfunctions")
    executions = app.executions(run.id)
    assert any(e["name"].startswith(f"{run.id}-outer_ask-") for e in executions)
    histories = [sfn.get_execution_history(executionArn=e["executionArn"]) for e in executions]
    logs = [log.read_text() for log in until(lambda: [*logs_of(app)])]
    assert run.id in str(logs)
    assert PRIVATE not in str([spans, segments, histories, logs])


def logs_of(app):
    from emaos_local.home import Home

    return (path for path in (Home().root / "logs").rglob("*") if path.is_file())


def test_prompts_are_exported_when_asked_for(app, receiver):
    run_study(app, receiver, prompts=True)
    found = [attributes(span) for span in receiver.spans]
    first, last = (span for span in found if span.get("gen_ai.operation.name") == "chat")
    assert f"Study {PRIVATE}" in first["gen_ai.input.messages"]
    [reply] = json.loads(last["gen_ai.output.messages"])
    assert reply["parts"] == [{"type": "text", "content": f"{PRIVATE} is on"}]
    assert f"{PRIVATE} is solvent" in [span.get("gen_ai.tool.call.result") for span in found]


def test_a_run_keeps_the_trace_of_the_request_that_started_it(app, monkeypatch):
    service, headers = app.client.service(app.client.project), []
    service.deployment.client("events").meta.events.register(
        "provide-client-params.*.PutEvents",
        lambda params, **_: headers.extend(entry["TraceHeader"] for entry in params["Entries"]),
    )
    monkeypatch.setenv("_X_AMZN_TRACE_ID", REQUEST)
    run = app.run({"steps": [{"id": "ask", "approval": {"prompt": "Go on?"}}]})
    assert headers == [REQUEST]
    assert xray.trace_id(xray.new_trace()) != xray.trace_id(REQUEST)  # A second run has its own.

    monkeypatch.setenv("_X_AMZN_TRACE_ID", REQUEST.replace("abcdef", "000000"))
    app.client.approve(run.id, "ask")
    assert set(headers[1:]) == {f"Root={xray.trace_id(REQUEST)};Sampled=1"}


def test_a_span_names_an_error_without_quoting_it_and_heeds_sampling(daemon, monkeypatch):
    monkeypatch.setenv("_X_AMZN_TRACE_ID", REQUEST.replace("Sampled=1", "Sampled=0"))
    with xray.span("unsampled"):
        pass
    monkeypatch.setenv("_X_AMZN_TRACE_ID", REQUEST)
    with pytest.raises(KeyError), xray.span("tool <a>"):
        raise KeyError(PRIVATE)
    [span] = daemon()
    assert (span["name"], span["fault"]) == ("tool _a_", True)
    assert span["annotations"] == {"error": "KeyError"}
    assert (span["trace_id"], span["parent_id"]) == (xray.trace_id(REQUEST), "53995c3f42cd8ad8")


def test_metrics_are_written_by_functions_alone(monkeypatch, capsys):
    lost = ModelLost("a", usd="0.25", tokens=Tokens(input=7, output=3), reason="")
    events = [lost, RunFinished(status="failed")]
    metrics.count("prod", events)
    assert not capsys.readouterr().out
    monkeypatch.setenv("EMAOS_METRICS", "1")
    metrics.count("prod", events)
    line = json.loads(capsys.readouterr().out)
    [declared] = line["_aws"]["CloudWatchMetrics"]
    assert (declared["Namespace"], declared["Dimensions"]) == ("emaos", [[metrics.DIMENSION]])
    assert line[metrics.DIMENSION] == "prod"
    assert (line["Dollars"], line["InputTokens"], line["RunsFailed"]) == ([0.25], [7], [1])
