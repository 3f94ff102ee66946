"""The record that a run leaves."""

import json

import pytest

from emaos import Client
from emaos.audit import chain
from emaos.audit.chain import Tampered
from emaos.audit.log import public_key
from emaos.base.errors import NotFound
from emaos.service import housekeeping
from emaos.store import tenants
from tests.support.harness import use
from tests.support.leftovers import stored_for

WORKFLOW = """
    agents: {a: {instructions: INSTRUCTED, tools: [pay]}}
    steps:
      - {id: big, tool: repeat, with: {text: abc, times: 5000}}
      - {id: a, agent: a, task: "TASKED [[step=a]]", critic: {rubric: ["[[step=judge]]"]}}
"""


@pytest.fixture
def run(app):
    app.script(
        a=[use("pay", iban="X", cents=1), "REPLIED"],
        judge=[{"json": {"score": 1, "feedback": "JUDGED"}}],
    )
    return app.run(WORKFLOW, {"given": "INPUT"})


def relinked(lines):
    seq, prev, forged = 0, chain.START, []
    for line in lines:
        if line["type"] != chain.SEAL:
            seq += 1
            line = chain.linked(
                {k: v for k, v in line.items() if k not in ("seq", "prev", "hash")}, seq, prev
            )
            prev = line["hash"]
        forged.append(line)
    return forged


def test_the_log_tells_the_whole_story_and_names_any_change(app, run):
    lines, key = app.client.export(run.id), public_key(app.client.service().deployment)
    text = json.dumps(lines)
    assert all(
        word in text for word in ("INPUT", "INSTRUCTED", "TASKED", "REPLIED", "JUDGED", "paid 1")
    )
    assert sum(float(line["usd"]) for line in lines if "usd" in line) == pytest.approx(
        float(run.usage.usd)
    )
    assert chain.verify(lines, key).status == "complete"

    edited = [*lines[:3], {**lines[3], "time": "never"}, *lines[4:]]
    for forged, finding in [
        (edited, r"entry 4 \(.*\) was edited"),
        (lines[:3] + lines[4:], "entry 4 was dropped"),
        ([*lines[:3], lines[4], lines[3], *lines[5:]], "entry 4 was reordered"),
        ([*lines[:4], lines[3], *lines[4:]], "entry 4 is repeated"),
        (lines[:-2], "cut off"),
        (lines[:-1], "cut off"),
        ([], "cut off"),
        (relinked(edited), "linked anew"),
        (relinked(lines[:3] + lines[4:]), "was dropped"),
        ([*lines[:-1], {**lines[-1], "status": "failed"}], "seal .* was edited"),
    ]:
        with pytest.raises(Tampered, match=finding):
            chain.verify(forged, key)


@pytest.mark.parametrize("change", ["edit", "drop", "add", "value"])
def test_a_change_to_the_stored_log_is_found(app, run, change):
    app.client.verify(run.id)
    store = app.client.service().store(run.id)
    row = list(store.audit.query(store.pk, "entry#"))[2]
    if change == "drop":
        store.audit.delete([row])
    elif change == "value":
        name = store.step("big").result.output.sha256
        bucket = store.deployment.resources.bucket
        store.deployment.client("s3").put_object(
            Bucket=bucket, Key=store.blobs.prefix + name, Body=b"1"
        )
    else:
        forged = {**row, "body": row["body"].replace("step.", "stop.")}
        store.audit.write(
            store.audit.put(store.pk, row["sk"] + ("x" if change == "add" else ""), forged)
        )
    with pytest.raises(Tampered):
        app.client.verify(run.id)


def test_a_resumed_run_is_sealed_in_segments_and_cannot_be_cut_between_them(app):
    run = app.run("{steps: [{tool: check_item, with: {value: bad}}]}")
    first = app.cli("export", run.id).stdout
    app.resume(run)
    whole = app.cli("export", run.id).stdout
    assert whole.startswith(first) and whole.count(chain.SEAL) >= 2
    (app.folder / "whole.jsonl").write_bytes(b"\xef\xbb\xbf" + whole.replace("\n", "\r\n").encode())
    (app.folder / "cut.jsonl").write_text(first)
    assert app.cli("verify", app.folder / "whole.jsonl").returncode == 0
    cut = app.cli("verify", app.folder / "cut.jsonl")
    assert cut.returncode == 1 and "cut off" in cut.stdout


def test_erasing_a_tenant_leaves_nothing_of_it_and_touches_no_other(app, run):
    neighbour = Client(project=app.project, tenant=app.tenant + "2")
    kept = neighbour.run("greet", {"name": "Ada"})
    app.client.verify(run.id)
    assert app.cli("erase", "--tenant", app.tenant).returncode == 2
    assert stored_for(app, app.tenant)
    assert app.cli("erase", "--tenant", app.tenant, "--yes").returncode == 0
    assert stored_for(app, app.tenant) == []
    assert neighbour.verify(kept.id).status == "complete"


def test_retention_deletes_old_finished_runs_and_keeps_what_others_need(app, run, monkeypatch):
    waiting = app.run(
        "{steps: [{id: big, tool: repeat, with: {text: abc, times: 5000}}, {id: ask, approval: {prompt: Ok}}]}"
    )
    app.client.verify(run.id)
    deployment, everyone = app.client.service().deployment, tenants.indexed_runs
    monkeypatch.setattr(
        tenants, "indexed_runs", lambda *a: (s for s in everyone(*a) if s.tenant == app.tenant)
    )
    assert (housekeeping.prune(deployment, days=1), housekeeping.prune(deployment, days=0)) == (
        0,
        1,
    )
    with pytest.raises(NotFound):
        app.client.show(run.id)
    assert not any(run.id in str(row) for row in stored_for(app, app.tenant))
    assert app.client.show(waiting.id) == waiting
