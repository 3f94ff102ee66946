"""Ollama and OpenAI-compatible servers, played by a scripted server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

WORKFLOW = """
    agents: {a: {tools: [lookup], output: {type: object, properties: {city: {type: string}}}}}
    steps: [{agent: a, task: "Where is Acme?"}]
"""
CALLS = [("lookup", {"name": "Acme"}), ("answer", {"city": "Lyon"})]


@pytest.fixture
def server(app, monkeypatch):
    class Chat(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(
                {
                    "models": [{"name": n, "model": n} for n in ("tiny:latest", "able:latest")],
                    "data": [],
                    "version": "1",
                }
            )

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/api/show":
                return self.answer(
                    {"capabilities": ["tools"] * (body["model"] != "tiny"), "model_info": {}}
                )
            name, arguments = CALLS[len(server.requests)]
            server.requests.append(body)
            is_ollama = self.path == "/api/chat"
            function = {
                "name": name,
                "arguments": arguments if is_ollama else json.dumps(arguments),
            }
            message = {
                "role": "assistant",
                "content": json.dumps({"tool": name, "arguments": arguments}),
            }
            if body["model"] == "chatty":
                message["content"] = message["content"] if body.get("format") else "In Lyon."
            elif body.get("tools"):
                message |= {
                    "content": "",
                    "tool_calls": [{"id": name, "type": "function", "function": function}],
                }
            if is_ollama:
                counts = {"prompt_eval_count": 10, "eval_count": 5}
                return self.answer(
                    {
                        "model": "m",
                        "message": message,
                        "done": True,
                        "done_reason": "stop",
                        **counts,
                    }
                )
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            return self.answer(
                {
                    "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
                    "usage": usage,
                }
            )

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode() + b"\n")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("provider", "model", "is_native"),
    [("ollama", "tiny", False), ("ollama", "able", True), ("openai", "any", True)],
)
def test_an_agent_uses_tools_natively_or_through_a_schema(
    app, server, monkeypatch, provider, model, is_native
):
    monkeypatch.setenv("EMAOS_PROVIDER", provider)
    monkeypatch.setenv("EMAOS_MODEL", model)
    run = app.run(WORKFLOW)
    assert (run.output, run.usage.input_tokens, run.usage.usd) == ({"city": "Lyon"}, 20, 0)
    first, second = server.requests
    assert (bool(first.get("tools")), "anyOf" in (first.get("format") or {})) == (
        is_native,
        not is_native,
    )
    assert "Acme is in Lyon" in json.dumps(second["messages"])
    assert is_native or second["messages"][-1]["content"].endswith("Where is Acme?")
    assert provider == "openai" or first["truncate"] is False


def test_a_model_that_answers_in_prose_is_then_held_to_the_schema(app, server, monkeypatch):
    monkeypatch.setenv("EMAOS_PROVIDER", "ollama")
    monkeypatch.setenv("EMAOS_MODEL", "chatty")
    assert app.run(WORKFLOW).output == {"city": "Lyon"}
    assert [bool(request.get("tools")) for request in server.requests] == [True, False]


def test_a_rejected_answer_comes_back_as_the_models_own_turn(app, server, monkeypatch):
    monkeypatch.setenv("EMAOS_PROVIDER", "ollama")
    monkeypatch.setenv("EMAOS_MODEL", "chatty")
    step = {"agent": "a", "task": "Where?", "critic": {"checks": "says_yes", "attempts": 2}}
    app.run({"agents": {"a": {"temperature": [0, 0.8]}}, "steps": [step]})
    assert [request["options"]["temperature"] for request in server.requests] == [0, 0.8]
    asked, said, told = server.requests[1]["messages"]
    assert (asked["content"], said["role"], said["content"]) == ("Where?", "assistant", "In Lyon.")
    assert told["role"] == "user" and "<feedback>" in told["content"]
