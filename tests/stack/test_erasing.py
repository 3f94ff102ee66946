"""One `erase` leaves nothing, whatever is in flight."""

import json
import os
import time
from pathlib import Path

import pytest

from emaos import Client
from emaos.spec.catalog import Traits
from emaos.store.calls import CallRecord, CallRequest
from emaos.store.leases import LEASE_SECONDS
from tests.http.callers import Bucket
from tests.support.harness import until
from tests.support.leftovers import stored_for

TOOLS = """
import time
from emaos import File, Suspend, ToolContext, tool

@tool
def file_away(text: str, seconds: float, context: ToolContext) -> File:
    context.store.put("effect#began", text)
    time.sleep(seconds)
    context.store.put("kept", text)
    return File.create("note.txt", text.encode())

@tool
def sleep_on_it(context: ToolContext) -> None:
    context.store.put("effect#asleep", 1)
    return Suspend("soon", seconds=600)
"""
FILE_AWAY = "{id: b, tool: file_away, with: {text: '${{ input.text }}', seconds: SECONDS}}"


@pytest.fixture
def app(app):
    app.project = app.folder / "project"
    (app.project / "workflows").mkdir(parents=True)
    (app.project / "tools.py").write_text(TOOLS)
    (app.project / "emaos.yaml").write_text("inbox_concurrency: 1")
    (app.project / "workflows/slow.yaml").write_text(
        f"steps: [{FILE_AWAY.replace('SECONDS', '3')}]"
    )
    app.client = Client(project=app.project, tenant=app.tenant)
    app.secret = f"secret-of-{app.tenant}"
    return app


def assert_nothing_is_left(app, until_time):
    time.sleep(max(0, until_time - time.time()))
    assert stored_for(app, app.tenant) == []
    files = [path for path in Path(os.environ["EMAOS_HOME"], "data").rglob("*") if path.is_file()]
    assert files and [file for file in files if app.secret.encode() in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("seconds", "before"), [(5, "nothing"), (5, "cancel and resume"), (LEASE_SECONDS + 5, "cancel")]
)
def test_calls_in_flight_leave_nothing_and_the_name_is_free(app, seconds, before):
    app.script(a=[{"text": app.secret * 500, "sleep": seconds}, "Quick."])
    workflow = f"""
        agents: {{a: {{instructions: Work., memory: true}}}}
        steps:
          - {{id: a, agent: a, task: "[[step=a]] ${{{{ input.text }}}}"}}
          - {FILE_AWAY.replace("SECONDS", str(seconds))}
    """
    run_id = app.start(workflow, {"text": app.secret * 500}, id="nightly")
    until(lambda: app.calls("a") and app.effects())
    ends = time.time() + seconds
    if "cancel" in before:
        app.client.cancel(run_id)
    if "resume" in before:
        app.client.resume(run_id, wait=False)

    erased = app.cli("erase", "--tenant", app.tenant, "--yes")
    assert (erased.returncode, erased.stdout) == (0, f"erased tenant {app.tenant}\n")
    assert time.time() < ends + LEASE_SECONDS + 15
    assert_nothing_is_left(app, ends + 3)

    again = app.run(
        workflow.replace(f"seconds: {seconds}", "seconds: 0"), {"text": "new"}, id=run_id
    )
    assert again.status == app.client.verify(run_id).status == "complete"


def test_queued_uploads_start_nothing_and_get_no_result(app):
    app.client.service(app.client.project)
    for number in range(4):
        Bucket(app.tenant).drop(f"slow/{number}.json", json.dumps({"text": app.secret}))
    until(app.effects)
    app.client.erase()
    assert_nothing_is_left(app, time.time() + 5)


def test_a_sleeping_tool_and_a_question_do_not_hold_it_up(app):
    run_id = app.start("{steps: [{id: a, tool: sleep_on_it}, {id: b, approval: {prompt: Ok}}]}")
    until(lambda: any("lease#a" in key for key in stored_for(app, app.tenant)))
    until(lambda: app.client.show(run_id).steps[1].status == "waiting")
    began = time.time()
    app.client.erase()
    assert time.time() < began + LEASE_SECONDS + 15
    assert_nothing_is_left(app, time.time())


def test_a_started_call_is_waited_for_until_it_has_certainly_ended(app):
    store = app.client.service().store(app.run("{steps: [{approval: {prompt: Ok}}]}").id)
    ends = time.time() + 6
    request = CallRequest(
        id="late", name="file_away", arguments=store.blobs.save({}), traits=Traits()
    )
    call = CallRecord(request=request, step="late", resumes=0, state="started")
    row = {"format": 1, "body": json.dumps({**call.model_dump(), "until": ends})}
    store.calls.write(store.calls.put(store.pk, call.key, row))
    app.client.erase()
    assert time.time() > ends
