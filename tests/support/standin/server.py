"""The script, the log of calls, and the server."""

from __future__ import annotations

import contextlib
import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from .converse import answer_to, blocks_of, embedding_of, refusal_of, schema_of, texts_of, tools_of
from .instances import Json

MARKER = re.compile(r"\[\[step=([^\s\]]+)(?: sleep=(\d+(?:\.\d+)?))?(?: out=(\d+))?\]\]")
REPLY_KEYS = {"text", "json", "tool", "tools", "error", "stop", "sleep", "usage"}
ERRORS = {
    "ValidationException": 400,
    "ServiceQuotaExceededException": 400,
    "AccessDeniedException": 403,
    "ResourceNotFoundException": 404,
    "ModelTimeoutException": 408,
    "ModelErrorException": 424,
    "ThrottlingException": 429,
    "ModelNotReadyException": 429,
    "InternalServerException": 500,
    "ServiceUnavailableException": 503,
}


class StandIn:
    """The server, on loopback: `with StandIn() as s:` and point a client at `s.url`."""

    def __init__(self, port: int = 0) -> None:
        self._lock = threading.Lock()
        self._rules: list[Json] = []
        self._calls: list[Json] = []
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> StandIn:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def script(self, rules: list[Json]) -> None:
        """Replace the script. A mistyped rule raises ValueError instead of never matching."""
        for rule in rules:
            if not rule.get("replies") or rule.keys() - {"step", "model", "contains", "replies"}:
                raise ValueError(f"bad rule: {rule}")
            for reply in (reply for reply in rule["replies"] if not callable(reply)):
                if reply.keys() - REPLY_KEYS or ("error" in reply and reply["error"] not in ERRORS):
                    raise ValueError(f"bad reply: {reply}")
        with self._lock:
            self._rules = [{**rule, "replies": list(rule["replies"])} for rule in rules]

    def calls(self) -> list[Json]:
        """Every call in order of arrival, already billed; `end` is None while in flight."""
        with self._lock:
            return [dict(call) for call in self._calls]

    def reset(self) -> None:
        """Forget the calls and the script."""
        with self._lock:
            self._rules, self._calls = [], []

    def _next_reply(self, step: str | None, model: str, text: str) -> Json:
        with self._lock:
            for rule in self._rules:
                found = rule.get("model", "") in model and rule.get("contains", "") in text
                if found and rule.get("step", step) == step:
                    replies = rule["replies"]
                    reply: Json = replies.pop(0) if len(replies) > 1 else replies[0]
                    return reply(text) if callable(reply) else reply
        return {}

    def _converse(self, model: str, body: Json) -> tuple[Json, str | None]:
        """Log, wait, and return the response body with the name of its error, if any."""
        start = time.time()
        said = "\n".join(texts_of(blocks_of(body)))
        name, sleep, out = (MARKER.findall(said) or [("", "", "")])[-1]
        step = name or None
        text = "\n".join(filter(None, [said, *map(json.dumps, tools_of(body)), schema_of(body)]))
        refusal = refusal_of(model, body)
        reply: Json = (
            {"error": "ValidationException"} if refusal else self._next_reply(step, model, text)
        )
        error = reply.get("error")
        delay = reply.get("sleep", 0 if error else float(sleep or 0))
        if error:
            response: Json = {"message": refusal or f"Scripted {error}."}
        else:
            response = answer_to(body, reply, step, int(out) if out else None, text)
            response["metrics"] = {"latencyMs": round(delay * 1000)}
        usage = response.get("usage", {})
        call = {
            "step": step,
            "model": model,
            "start": start,
            "end": None,
            "status": ERRORS[error] if error else 200,
            "input_tokens": usage.get("inputTokens", 0),
            "output_tokens": usage.get("outputTokens", 0),
            "text": text,
            "body": body,
        }
        with self._lock:
            self._calls.append(call)
        time.sleep(max(0.0, start + delay - time.time()))
        call["end"] = time.time()
        return response, error


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    standin: StandIn


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # The client left; its call stays billed.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        try:
            payload, error = self._route(json.loads(self.rfile.read(size) or "{}"))
        except (ValueError, LookupError, TypeError, AttributeError) as problem:
            payload, error = {"message": f"Malformed request: {problem!r}"}, "ValidationException"
        data = json.dumps(payload).encode()
        self.send_response(ERRORS[error] if error else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("x-amzn-RequestId", str(uuid.uuid4()))
        if error:
            self.send_header("x-amzn-ErrorType", error)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def _route(self, body: Any) -> tuple[Any, str | None]:
        standin, route = self.server.standin, f"{self.command} {self.path}"
        if match := re.fullmatch(r"POST /model/(.+)/converse", route):
            return standin._converse(unquote(match[1]), body)
        if re.fullmatch(r"POST /model/.+embed.+/invoke", route):
            return embedding_of(body), None
        if route == "GET /calls":
            return standin.calls(), None
        if route == "POST /script":
            standin.script(body)
        elif route == "POST /reset":
            standin.reset()
        else:
            return {"message": f"The stand-in does not serve {route}."}, "ResourceNotFoundException"
        return {}, None
