"""Who may use the viewer, what stays text, and what happens when something is missing."""

import os
import subprocess
import sys
import tomllib
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

import emaos_cli.viewer
from emaos import Client
from emaos_local import stack, template

from . import scenes
from .browser import serving

MARKUP = (
    '<script>window.ran = 1</script><img src="/x.png" onerror="window.ran = 1"> '
    "![logo](/x.png) [here](javascript:window.ran=1) {{ 7 * 7 }}"
)


def request(url, method="GET", **headers):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, url.partition(address.netloc)[2], headers=named)
    return connection.getresponse()


def test_text_from_models_and_documents_stays_text(app, viewer, page, tmp_path):
    (tmp_path / "<b>page.html").write_text(MARKUP)
    app.script(say=[MARKUP])
    run = app.run(
        """
        agents: {parrot: {}}
        steps:
          - id: each
            fan_out: {over: "${{ input.texts }}", step: {tool: echo, with: {value: "${{ item }}"}}}
          - {id: say, agent: parrot, task: "[[step=say]] ${{ input.texts[0] }}"}
          - {id: ask, approval: {prompt: "${{ steps.say.output }}"}}
        result:
          report: ${{ steps.say.output }}
          review:
            items:
              - document: ${{ input.files[0] }}
                fields: {words: "${{ steps.say.output }}"}
                flags: ["${{ steps.say.output }}"]
        """,
        {"texts": [MARKUP]},
        files=tmp_path / "<b>page.html",
    )

    def look_at(path):
        page.goto(viewer + path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert not page.locator("main :is(script, img, a[href^=javascript])").count()
        assert not page.evaluate("window.ran")

    look_at("inbox")
    app.client.approve(run.id, "ask")
    app.wait(run.id)
    for path in ("", "/step?path=say", "/step?path=each/0", "/review"):
        look_at(f"runs/{run.id}{path}")
    with page.expect_download() as download:
        page.locator("a.file").click()
    assert Path(download.value.path()).read_text() == MARKUP
    served = request(download.value.url)
    assert served.getheader("Content-Type") == "application/octet-stream"
    assert "default-src 'none'" in served.getheader("Content-Security-Policy")


def test_only_the_viewers_own_pages_are_answered(app, viewer):
    run = app.run(scenes.PAYMENT, {"note": "?"})
    own, cancel = f"http://{urlsplit(viewer).netloc}", f"{viewer}runs/{run.id}/cancel"
    assert request(viewer).status == 200
    assert request(f"{own}/").status == 403
    assert request(f"{own}/runs/{run.id}").status == 403
    assert request(viewer, Host="other.example").status == 403
    assert request(viewer, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="iframe").status == 403
    assert request(cancel, "POST", Origin="http://other.example").status == 403
    assert request(cancel, "POST", Origin="null").status == 403
    assert request(cancel, "POST", Sec_Fetch_Site="cross-site").status == 403
    assert request(cancel).status == 405
    assert app.client.show(run.id).status == "waiting"
    assert request(cancel, "POST", Origin=own, Sec_Fetch_Site="same-origin").status == 200
    assert app.client.show(run.id).status == "cancelled"


def test_what_is_missing_gets_a_helpful_page(app, viewer, page):
    run = app.run("steps: [{id: first, tool: echo}]")
    for path, help in {
        "runs/nope": "There is no run 'nope'.",
        f"runs/{run.id}/step?path=frist": "Did you mean 'first'?",
        f"runs/{run.id}/review": "no result that asks for a review",
        "elsewhere": "There is no such page",
    }.items():
        assert page.goto(viewer + path).status == 404
        expect(page.locator("main")).to_contain_text(help)
    with serving(Client(tenant="someone-else")) as theirs:
        assert request(f"{theirs}runs/{run.id}").status == 404


def test_a_stack_that_is_down_stays_down_until_it_is_wanted(app, viewer, page, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMAOS_HOME", str(tmp_path / "unused"))
        assert page.goto(viewer).status == 503
        expect(page.locator("main")).to_contain_text("Run emaos up")
        assert request(f"{viewer}start", "POST").status == 503
        assert not stack.status()["running"]
    expect(page.get_by_text("No runs yet")).to_be_visible()


def test_a_named_deployment_is_shown_without_a_local_stack(app, page, tmp_path):
    run = app.run("steps: [{id: a, tool: echo, with: {value: Far away}}]")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", stack.status()["endpoint_url"])
        patch.setenv("EMAOS_HOME", str(tmp_path / "unused"))
        with serving(Client(stack=template.STACK, tenant=app.tenant)) as viewer:
            page.goto(f"{viewer}runs/{run.id}")
            expect(page.locator("#result")).to_contain_text("Far away")
        with serving(Client(stack="absent")) as viewer:
            page.goto(viewer)
            expect(page.locator("main")).to_contain_text("Check the stack's name")


def test_the_command_prints_its_address_first_and_listens_on_loopback(tmp_path):
    command = [sys.executable, "-P", "-m", "emaos_cli", "ui", "some-run", "--no-browser"]
    environment = {**os.environ, "EMAOS_HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as ui:
        try:
            url = ui.stdout.readline().strip()
            assert url.endswith("/runs/some-run")
            assert b"The local stack is down" in request(url).read()
            sockets = psutil.Process(ui.pid).net_connections()
            assert [s.laddr.ip for s in sockets if s.status == "LISTEN"] == ["127.0.0.1"]
        finally:
            ui.terminate()


def test_every_template_and_asset_ships_in_the_wheel():
    folder = Path(emaos_cli.viewer.__file__).parent
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    patterns = ["*.py", *settings["tool"]["setuptools"]["package-data"]["emaos_cli.viewer"]]
    files = {p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts}
    assert files == {path for pattern in patterns for path in folder.glob(pattern)}
