"""Tools that emaos.yaml declares, against real servers on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest
import uvicorn
from botocore.stub import Stubber
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError as ServersToolError

from emaos import Client, ToolError
from emaos.base.errors import UserError
from emaos.spec.settings import Declaration
from emaos.toolhost.remote import knowledge_base
from emaos.toolhost.remote.build import tool_named
from tests.support.harness import until, use


@pytest.fixture
def mcp_server():
    server, added = MCPServer("shop"), []

    @server.tool()
    def stock(item: str, context: Context) -> str:
        """Say how many there are."""
        return f"7 {item} for {context.request_context.request.headers.get('authorization')}"

    @server.tool(name="cart.add")
    def add(item: str) -> int:
        """Add to the cart."""
        if item == "moon":
            raise ServersToolError("not for sale")
        added.append(item)
        if item == "glass":
            raise ValueError("it broke after it was added")
        return len(added)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
        thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: http.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", added
        http.should_exit = True
        thread.join(10)


@pytest.fixture
def site():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            moved = {
                "/moved": "/page",
                "/away": f"http://localhost:{server.server_port}/private",
            }.get(self.path)
            self.send_response(302 if moved else 200)
            self.send_header(
                *(("Location", moved) if moved else ("Content-Type", "text/html; charset=latin-1"))
            )
            self.end_headers()
            self.wfile.write("<script>hidden()</script><p>Café <b>open</b></p>".encode("latin-1"))

        def do_POST(self):
            """Bedrock: ApplyGuardrail here, and the rest passed on to the stand-in."""
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.startswith("/guardrail/"):
                reply = json.dumps(
                    {"action": "GUARDRAIL_INTERVENED" if b"Lyon" in body else "NONE"}
                ).encode()
            else:
                reply = urlopen(server.standin + self.path, body).read()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    seen = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.host, server.seen = f"127.0.0.1:{server.server_port}", seen
        yield server
        server.shutdown()


def project_with(app, **settings):
    (app.folder / "emaos.yaml").write_text(json.dumps(settings))
    return Client(project=app.folder, tenant=app.tenant)


def test_an_mcp_servers_tools_are_called_with_its_secret_and_act_once(app, mcp_server):
    url, added = mcp_server
    client = project_with(
        app, tools={"shop": {"mcp": url, "read_only": ["stock"], "secret": "shop"}}
    )
    app.cli("secret", "shop", "--tenant", app.tenant, stdin="token-123")
    add = use("shop_cart_add", item="tea")
    app.script(
        a=[
            use("shop_stock", item="tea"),
            add,
            use("shop_cart_add", item="moon"),
            "first",
            add,
            "second",
        ],
        judge=[{"json": {"score": score, "feedback": "Again."}} for score in (0, 1)],
    )
    step = {"agent": "a", "task": "[[step=a]]", "critic": {"rubric": "[[step=judge]]"}}
    run = client.run(app.write({"agents": {"a": {"tools": ["shop"]}}, "steps": [step]}))
    assert (run.output, added) == ("second", ["tea"])
    assert "7 tea for Bearer [secret]" in app.calls("a")[1]["text"]
    assert (
        app.calls("a")[3]["body"]["messages"][-1]["content"][0]["toolResult"]["status"] == "error"
    )


@pytest.mark.parametrize(
    ("trusted", "code"), [([], "outcome_unknown"), (["cart.add"], "tool_error")]
)
def test_a_servers_crash_may_have_come_after_the_side_effect(app, mcp_server, trusted, code):
    client = project_with(app, tools={"shop": {"mcp": mcp_server[0], "trust_errors": trusted}})
    run = client.run(app.write({"steps": [{"tool": "shop_cart_add", "with": {"item": "glass"}}]}))
    assert run.steps[0].error.code == code
    client.cancel(run.id)


def test_a_server_that_is_down_stops_only_the_workflows_that_use_it(app):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project = project_with(
            app, tools={"shop": {"mcp": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"}}
        ).project
        assert project.compile(app.write("steps: [{approval: {prompt: Ok}}]")).root == "test"
        with pytest.raises(UserError, match="MCP server 'shop' did not list its tools"):
            project.compile(app.write("steps: [{tool: shop_stock}]"))


def test_fetch_url_reads_a_listed_host_through_the_stack(app, site):
    client = project_with(app, tools={"fetch_url": {"hosts": [site.host]}})
    run = client.run(
        app.write({"steps": [{"tool": "fetch_url", "with": {"url": f"http://{site.host}/moved"}}]})
    )
    assert run.output == {"url": f"http://{site.host}/page", "text": "Café open"}


@pytest.mark.parametrize(
    "url",
    [
        "http://{host}/away",
        "http://localhost:{port}/private",
        "http://{host}@localhost:{port}/private",
        "http://localhost:{port}\\@{host}/private",
        "ftp://{host}/private",
        "file:///private",
    ],
)
def test_fetch_url_reaches_nothing_else(site, url):
    fetch = tool_named("fetch_url", {"fetch_url": Declaration(hosts=[site.host])}).call
    with pytest.raises(ToolError):
        fetch({"url": url.format(host=site.host, port=site.server_port)}, None)
    assert not any("private" in path for path in site.seen)


def test_a_knowledge_base_gives_passages_with_their_sources():
    passages = [
        {
            "content": {"text": "Net 30."},
            "location": {"type": "S3", "s3Location": {"uri": "s3://b/terms.pdf"}},
            "score": 0.5,
        },
        {"content": {"text": "No place."}},
    ]
    request = {
        "knowledgeBaseId": "ABCDEFGHIJ",
        "retrievalQuery": {"text": "terms"},
        "retrievalConfiguration": {"vectorSearchConfiguration": {"numberOfResults": 2}},
    }
    with Stubber(knowledge_base._client()) as stub:
        stub.add_response("retrieve", {"retrievalResults": passages}, request)
        found = tool_named("kb", {"kb": Declaration(knowledge_base="ABCDEFGHIJ", results=2)}).call(
            {"query": "terms"}, None
        )
    assert [(passage["text"], passage["source"]) for passage in found] == [
        ("Net 30.", "s3://b/terms.pdf"),
        ("No place.", None),
    ]


def test_a_guardrail_covers_the_model_and_what_tools_take_and_give(app, site, monkeypatch):
    site.standin = app.standin.url
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", f"http://{site.host}")
    (app.folder / "tools.py").write_text((app.project / "tools.py").read_text())
    client = project_with(app, guardrail={"id": "abc123", "version": 1})
    app.script(a=[use("lookup", name="Lyon"), use("lookup", name="Acme"), "done"])
    client.run(
        app.write(
            {
                "agents": {"a": {"tools": ["lookup"]}},
                "steps": [{"agent": "a", "task": "[[step=a]]"}],
            }
        )
    )
    last = app.calls()[-1]
    assert last["body"]["guardrailConfig"] == {
        "guardrailIdentifier": "abc123",
        "guardrailVersion": "1",
    }
    assert "blocked these arguments" in last["text"] and "is in Lyon" not in last["text"]
    assert app.effects() == [["lookup", "Acme"]]
