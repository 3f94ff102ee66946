"""What a release stored opens, whole, in every later one."""

import json

import pytest

from emaos import Client, UserError
from emaos.audit import chain
from emaos.store.records import FORMAT
from tests.support.harness import use
from tests.support.stored_run import FIXTURES, load


def still_has(now, then):
    """Fields may have been added since."""
    if isinstance(then, dict):
        return all(key in now and still_has(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(still_has, now, then))
    return now == then


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_run_opens_verifies_and_goes_on(app, version):
    stored = json.loads((FIXTURES / f"run-format-{version}.json").read_text())
    client = Client(project=app.project, tenant=stored["tenant"])
    load(client.service(client.project).deployment, stored)
    assert all("format" in row for rows in stored["rows"].values() for row in rows)
    assert still_has(client.show("stored").model_dump(mode="json"), stored["shown"])
    assert chain.verify(client.export("stored"), stored["public_key"].encode()).status == "waiting"
    client.approve("stored", "ask")
    assert (client.wait("stored", timeout=120).output, app.calls()) == ("yes", [])


def test_runs_from_before_calls_were_indexed_repeat_no_side_effect(app):
    """The fixture has four runs that have paid, and no audit log."""
    stored = json.loads((FIXTURES / "calls-format-1.json").read_text())
    app.tenant = app.client.tenant = stored["tenant"]
    load(app.client.service(app.client.project).deployment, stored)
    app.script(guarded=["done"], doubt=["done"], rejected=[use("pay", iban="R", cents=1.0), "yes"])
    with pytest.raises(UserError, match="side effects again"):
        app.client.fork("shifting", "pay")
    app.run("steps: [{tool: mend}]")
    for run_id in ("shifting", "rejected"):
        app.client.resume(run_id, wait=False)
    for run_id in ("guarded", "doubt"):
        app.client.approve(run_id, "a")
    assert {app.wait(run_id).status for run_id in ("shifting", "rejected", "guarded", "doubt")} == {
        "complete"
    }
    paid = sorted(effect[1] for effect in app.effects() if effect[0] != "item")
    assert (paid, len(app.calls())) == (["D", "G", "R", "W", "a", "bad", "c"], 4)
