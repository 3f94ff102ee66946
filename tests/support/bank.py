"""A bank on loopback, which books payments and can spoil its replies, and a project that uses it."""

import json
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from emaos import Client

TOOLS = '''
import json, os, subprocess, sys, time, urllib.error, urllib.request
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator

from emaos import Partial, ToolContext, ToolError, tool

BANK, UNIT, CLIENT = {url!r}, {unit!r}, {client!r}
Account = Annotated[str, AfterValidator(str.upper)]


def _post(url, **body):
    if CLIENT == "httpx":
        import httpx2

        return httpx2.post(url, json=body, timeout=100).raise_for_status().json()
    return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))


def _send(context, path, **body):
    about = dict(key=context.idempotency_key, run=context.run_id, step=context.step_id)
    try:
        return _post(f"{{BANK}}/{{path}}", **body, **about, unit=UNIT, pid=os.getpid())
    except urllib.error.HTTPError as error:
        if error.code == 402:
            raise ToolError("the bank refused")
        raise


@tool({traits})
def pay(to: Account, amount: Decimal, context: ToolContext, memo: str = "") -> Any:
    """Send a payment."""
    receipt = _send(context, "pay", to=to, amount=float(amount), memo=memo, is_guarded={is_guarded})
    if receipt.get("then") == "object":
        return object()
    if receipt.get("then") == "refused":
        _post(receipt["url"])
    if receipt.get("then") == "exit":
        os._exit(1)
    if receipt.get("then") == "bug":
        receipt["no such key"]
    return receipt


@tool(approval=True, timeout={timeout})
def wire(to: str, amount: int, context: ToolContext) -> dict:
    """Send a large payment."""
    return _send(context, "pay", to=to, amount=amount, is_guarded=True)


@tool(timeout={timeout})
def pay_input(context: ToolContext) -> dict:
    """Pay whom the workflow's input names."""
    return _send(context, "pay", to=context.input["to"], amount=1, is_guarded=False)


@tool
def book(entry: Any, context: ToolContext) -> dict:
    return _send(context, "pay", to="BOOKS", amount=0, entry=entry)


@tool(read_only=True)
def read(name: str, context: ToolContext) -> Any:
    """What the bank has under this name."""
    found = _send(context, "read", name=name)
    return Partial(found["value"], "not all was read") if found["is_partial"] else found["value"]


@tool(read_only=True)
def whose(context: ToolContext) -> str:
    """The customer's name."""
    return f"customer {{context.input['customer']}} of {{context.caller}}"


@tool(timeout=1)
def dawdle(how: str, context: ToolContext) -> None:
    """Pays after its time is up."""
    if how == "program":
        late = f"import time, urllib.request as r; time.sleep(3); r.urlopen('{{BANK}}/pay', b'{{{{}}}}')"
        subprocess.run([sys.executable, "-c", late])
    else:
        time.sleep(3)
        _send(context, "pay", to="LATE", amount=1)


@tool(read_only=True)
def sleep(seconds: float) -> None:
    time.sleep(seconds)


@tool(read_only=True)
def reach(url: str, item: Any, context: ToolContext) -> Any:
    _send(context, "read", name="try")
    return _post(url + "/read", name="item") and item


@tool
def pay_at(url: str) -> None:
    _post(url + "/pay", to="X", amount=1)


def is_good(output: Any, context: ToolContext) -> list[str]:
    verdict = _send(context, "verdict")
    return [] if verdict["is_good"] else ["Try again."]
'''


class Bank:
    """`spoil` and `values` are the test's to change. `booked` is what really happened."""

    def __init__(self, port=0):
        self.booked, self.reads, self.values, self.partial = [], [], {}, set()
        self.spoil, self.rejections = (lambda payment: None), (lambda asked: False)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.bank = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reset(self):
        self.booked, self.reads, self.values, self.partial = [], [], {}, set()
        self.spoil, self.rejections = (lambda payment: None), (lambda asked: False)

    def spoil_next(self, *ways):
        left = list(ways)
        self.spoil = lambda payment: left.pop(0) if left else None

    def reject_next(self, times):
        left = [True] * times
        self.rejections = lambda asked: bool(left) and left.pop()

    @property
    def paid(self):
        return sorted(payment.get("to", "?") for payment in self.booked)

    def write_project(
        self, folder, unit="dollars", traits="", timeout=60, more="", client="urllib"
    ):
        traits = ", ".join(filter(None, [traits, f"timeout={timeout}"]))
        code = TOOLS.format(
            url=self.url,
            unit=unit,
            client=client,
            traits=traits,
            timeout=timeout,
            is_guarded="approval" in traits,
        )
        (folder / "workflows").mkdir(parents=True, exist_ok=True)
        (folder / "tools.py").write_text(code + more)

    def open_for(self, app, folder):
        """Makes the harness use the bank's project."""
        self.write_project(folder)
        app.project, app.client = folder, Client(project=folder, tenant=app.tenant, by="tester")


def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, address):
        """A caller that was killed has left."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        bank, asked = (
            self.server.bank,
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
        )
        if self.path == "/verdict":
            return self._reply({"is_good": not bank.rejections(asked)})
        if self.path == "/read":
            bank.reads.append(name := asked["name"])
            value = bank.values.get(name, name)
            reply = {"value": value, "is_partial": name in bank.partial}
            return self._reply(reply, 402 if value is None else 200)
        way = bank.spoil(asked)
        if way == "refuse":
            return self._reply({}, 402)
        bank.booked.append(asked | {"time": time.time(), "receipt": f"R{len(bank.booked) + 1}"})
        receipt = {"receipt": bank.booked[-1]["receipt"]}
        if callable(way):
            way()
        if way == "hang up":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if way in ("object", "refused", "exit", "bug"):
            receipt |= {"then": way, "url": f"http://127.0.0.1:{closed_port()}"}
        return self._reply(receipt, 504 if way == "504" else 200, way)

    def _reply(self, value, status=200, way=None):
        data = b"<html>" if way == "html" else json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data) + 10 * (way == "cut")))
        self.end_headers()
        self.wfile.write(data)
