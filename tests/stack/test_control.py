"""Ids, cancel, resume, fork and deadlines."""

import time

import pytest

from emaos import Client
from emaos.base.errors import Conflict, NotFound
from tests.support.harness import statuses, until, use

CHAIN = """
    agents: {a: {}}
    steps:
      - {id: one, agent: a, task: "[[step=one]]"}
      - {id: side, fan_out: {over: [1], step: {agent: a, task: "[[step=side]]"}}}
      - {id: two, depends_on: [one], agent: a, task: "[[step=two]]"}
      - {id: three, depends_on: [two], agent: a, task: "[[step=three]]"}
"""
NESTED = """
    agents: {a: {}}
    steps:
      - id: outer
        %s
        steps:
          - id: each
            fan_out: {over: [1, 2, 3, 4], max_concurrent: 2, step: {agent: a, task: "[[step=i sleep=4]]"}}
"""


def counts(app, *steps):
    return [len(app.calls(step)) for step in steps]


def test_a_chosen_id_is_idempotent_and_belongs_to_its_tenant(app):
    first = app.run(CHAIN, {"a": 1, "b": 2}, id="mine")
    assert app.run(CHAIN, {"b": 2, "a": 1}, id="mine") == first
    with pytest.raises(Conflict, match="another workflow or input"):
        app.run(CHAIN, {"a": 2}, id="mine")
    assert (len(app.calls()), [run.id for run in app.client.list()]) == (4, ["mine"])
    with pytest.raises(NotFound):
        Client(tenant=app.tenant + "x").show("mine")


def test_cancel_stops_spending_at_every_depth_and_resume_keeps_what_was_in_flight(app):
    run_id = app.start(NESTED % "")
    until(lambda: len(app.calls()) == 2)
    run = app.client.cancel(run_id)
    assert (run.status, run.step("outer/each/0").status) == ("cancelled", "cancelled")
    until(lambda: app.client.show(run_id).usage.calls == 2)
    until(
        lambda: all(
            e["status"] != "RUNNING" for e in app.executions(run_id) if "watchdog" not in e["name"]
        )
    )
    assert len(app.calls()) == 2
    assert (app.resume(run).status, len(app.calls())) == ("complete", 4)


def test_resume_runs_only_the_failed_branch(app):
    run = app.run(
        "{steps: [{id: each, fan_out: {over: [a, b, bad, d, e, f], max_concurrent: 6, step: {tool: check_item, with: {value: '${{ item }}'}}}}]}"
    )
    assert list(statuses(run).values()).count("complete") == 5
    app.run("{steps: [{tool: mend}]}")
    assert (app.resume(run).output, len(app.effects())) == (["a", "b", "bad", "d", "e", "f"], 7)


def test_resuming_a_partial_run_redoes_what_was_built_on_the_gap(app):
    app.script(one=[{"error": "ValidationException"}, "MENDED"])
    run = app.run(CHAIN.replace("{id: one,", "{id: one, on_failure: partial,"))
    assert run.status == "partial"
    run = app.resume(run)
    assert (run.status, run.missing, counts(app, "one", "side", "two", "three")) == (
        "complete",
        [],
        [2, 1, 2, 2],
    )
    assert app.resume(run) == run


def test_resume_pays_for_no_turn_twice(app):
    app.script(one=[use("lookup", name="A"), {"error": "AccessDeniedException"}, "done"])
    run = app.run('{agents: {a: {tools: [lookup]}}, steps: [{agent: a, task: "[[step=one]]"}]}')
    assert (app.resume(run).output, len(app.calls()), len(app.effects())) == ("done", 3, 1)


def test_a_fork_reuses_all_that_does_not_depend_on_the_step(app):
    run = app.run(CHAIN)
    fork = app.client.fork(run.id, "two", model="smart")
    assert (fork.forked_from, statuses(fork), fork.usage.calls) == (run.id, statuses(run), 2)
    assert [(call["step"], "sonnet" in call["model"]) for call in app.calls()[4:]] == [
        ("two", True),
        ("three", True),
    ]
    assert app.client.show(run.id) == run
    with pytest.raises(NotFound, match="did you mean 'three'"):
        app.client.fork(run.id, "tree")


def test_a_fork_from_a_nested_step_may_use_an_edited_workflow(app):
    run = app.run(CHAIN)
    edited = app.write(CHAIN.replace("step=three", "step=edited"), "test")
    assert app.client.fork(run.id, "side/0", workflow=edited).status == "complete"
    assert counts(app, "one", "two", "side", "edited") == [1, 1, 2, 1]


def test_a_patterns_timeout_holds_at_every_depth(app):
    run = app.run(NESTED % "timeout_seconds: 2")
    time.sleep(1)
    assert (run.error.code, run.step("outer/each/2").status) == ("timeout", "pending")
    assert len(app.calls()) <= 2


def test_an_execution_stopped_by_hand_settles_the_run(app):
    run_id = app.start(NESTED % "")
    until(app.calls)
    [fan_out] = [e for e in app.executions(run_id) if e["stateMachineArn"].endswith("fan_out")]
    app.client.service().deployment.client("stepfunctions").stop_execution(
        executionArn=fan_out["executionArn"]
    )
    assert app.wait(run_id).status == "cancelled"


def test_editing_a_workflow_does_not_touch_a_run_that_has_started(app):
    run_id = app.start(CHAIN.replace("step=one", "step=one sleep=1"))
    app.write("steps: []")
    assert app.wait(run_id).status == "complete"


def test_a_resume_right_after_a_cancel_waits_for_the_call_in_flight(app):
    run_id = app.start('{agents: {a: {}}, steps: [{agent: a, task: "[[step=a sleep=5]]"}]}')
    until(app.calls)
    run = app.resume(app.client.cancel(run_id))
    assert (run.status, run.usage.calls, len(app.calls())) == ("complete", 1, 1)
