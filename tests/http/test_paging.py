"""A page of steps is a part of the whole list, and reads little more than it returns."""

import json

import pytest

from emaos import Client
from emaos.base.errors import NotFound
from emaos.entry.http import pages
from emaos.service import paging
from emaos.store import table
from emaos.store.paths import ROOT
from tests.conftest import PROJECT
from tests.support.harness import use
from tests.support.stored_run import FIXTURES, load

MIXED = """
agents: {worker: {}, boss: {delegates: [worker]}}
steps:
  - {id: z, agent: boss, task: "[[step=boss]]"}
  - {id: z-plan, plan: {task: "[[step=plan]]", agents: [worker]}}
  - id: each
    fan_out:
      over: [0.4, 0, 0]
      step: {steps: [{id: b, tool: echo, with: {seconds: "${{ item }}"}}, {id: a, tool: echo}]}
  - id: items
    depends_on: [z, z-plan, each]
    fan_out:
      over: [fine, bad, fine]
      max_concurrent: 1
      step: {tool: check_item, with: {value: "${{ item }}"}}
  - {id: last, depends_on: [items], tool: echo}
"""


@pytest.fixture
def client(app):
    app.client = Client(project=PROJECT, tenant=app.tenant)
    return app.client


def assert_pages_are_the_whole(client, run_id):
    service, whole = client.service(), client.show(run_id).model_dump()["steps"]
    for start, after in enumerate([None, *(step["id"] for step in whole)]):
        page = pages.run(service, run_id, 3, after)
        listed = [step.model_dump(exclude={"output_url"}) for step in page.steps]
        assert listed == whole[start : start + 3]
        assert page.next == (listed[-1]["id"] if whole[start + 3 :] else None)
    return [step["id"] for step in whole]


def test_pages_follow_a_run_that_fails_is_resumed_and_is_forked(app, client):
    plan = [{"id": name, "agent": "worker", "task": "Work.", "depends_on": []} for name in "yx"]
    app.script(
        boss=[use("delegate", agent="worker", task="Help."), "Done."],
        plan=[{"json": {"steps": plan}}],
    )
    run = app.run(MIXED)
    ids = assert_pages_are_the_whole(client, run.id)
    assert {"z/worker-1", "z-plan:planner", "each/2/a", "items/2", "last"} <= set(ids)
    for after in ("nope", "each/9", "last/x", "z-plan:x"):
        with pytest.raises(NotFound, match=f"no step '{after}'"):
            pages.run(client.service(), run.id, 3, after)

    store = client.service().store(run.id)
    root = store.step(ROOT)
    root.epoch += 1  # As just after a resume, when no batch lists the steps yet.
    store.save(root)
    assert "items/1" in assert_pages_are_the_whole(client, run.id)

    app.run("steps: [{tool: mend}]")
    assert app.resume(run).status == "complete"
    assert_pages_are_the_whole(client, run.id)
    for step in ("last", "each/1/a"):
        assert set(assert_pages_are_the_whole(client, client.fork(run.id, step).id)) == set(ids)


def test_a_run_in_the_first_format_comes_in_pages(app, monkeypatch):
    monkeypatch.setattr(paging, "SMALL_PAGES", 0)
    stored = json.loads((FIXTURES / "run-format-1.json").read_text())
    load(app.service.deployment, stored)
    assert assert_pages_are_the_whole(Client(tenant=stored["tenant"]), "stored")


def test_a_page_reads_few_rows(app, client, monkeypatch):
    run = app.run(
        "steps: [{id: a, fan_out: {over: '${{ input }}', step: {tool: echo, when: false}}}]",
        [0] * 150,
    )
    rows, decode = [], table._row
    monkeypatch.setattr(table, "_row", lambda item: rows.append(item) or decode(item))
    for after in (None, "a/100"):
        assert len(pages.run(client.service(), run.id, 5, after).steps) == 5
    assert len(rows) < 70
