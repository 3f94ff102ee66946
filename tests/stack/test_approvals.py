"""Waiting for a person."""

import time

import pytest

from emaos.base.errors import Conflict, NotFound, UserError
from tests.support.harness import statuses, until, use

LOAN = """
    steps:
      - id: ask
        approval: {prompt: "Lend ${{ input.amount }}?", output: {type: integer}}
        %s
      - {id: pay, depends_on: [ask], tool: pay, with: {iban: X, cents: "${{ steps.ask.output.value || input.amount }}"}}
"""


def test_an_answer_is_recorded_may_correct_a_value_and_is_used_once(app):
    run = app.run(LOAN % "", {"amount": 9})
    assert (run.status, run.step("ask").question.prompt, app.effects()) == (
        "waiting",
        "Lend 9?",
        [],
    )
    with pytest.raises(UserError, match="not of type 'integer'"):
        app.client.approve(run.id, "ask", value="seven")
    with pytest.raises(NotFound, match="waiting now: ask"):
        app.client.approve(run.id, "aks")
    app.client.approve(run.id, "ask", comment="Less.", value=7)
    with pytest.raises(Conflict):
        app.client.reject(run.id, "ask")
    run = app.wait(run.id)
    assert run.step("ask").output == {"by": "tester", "comment": "Less.", "value": 7}
    assert app.effects() == [["pay", "X", 7]]
    [answered] = app.events(run, "person.answered")
    assert (answered["by"], answered["approved"], answered["comment"]) == ("tester", True, "Less.")


def test_a_no_fails_the_step_and_a_resume_asks_again(app):
    run = app.run(LOAN % "", {"amount": 9})
    app.client.reject(run.id, "ask", comment="Too risky.")
    run = app.wait(run.id)
    assert (run.status, run.error.code, run.error.message) == (
        "failed",
        "declined",
        "tester declined: Too risky.",
    )
    assert (app.resume(run).status, app.effects()) == ("waiting", [])


def test_a_timeout_fails_the_step(app):
    run = app.run(LOAN % "timeout_seconds: 2", {"amount": 9})
    until(lambda: app.client.show(run.id).status == "failed", 14)
    assert (app.client.show(run.id).error.code, app.effects()) == ("timeout", [])


def test_the_runs_clock_stops_while_it_waits(app):
    run = app.run(
        "budget: {minutes: 0.12}\n" + "\n".join(line[4:] for line in (LOAN % "").splitlines()),
        {"amount": 9},
    )
    time.sleep(7.5)
    app.client.approve(run.id, "ask")
    assert app.wait(run.id).status == "complete"


def test_a_run_waits_only_once_nothing_else_can_go_on(app):
    run = app.run("""
        steps:
          - {id: each, fan_out: {over: [1, 2], step: {approval: {prompt: Ok}}}}
          - {id: slow, tool: echo, with: {seconds: 1}}
    """)
    assert statuses(run) == {
        "each": "running",
        "each/0": "waiting",
        "each/1": "waiting",
        "slow": "complete",
    }
    app.client.approve(run.id, "each/1")
    assert app.wait(run.id).status == "waiting"
    app.client.approve(run.id, "each/0")
    assert app.wait(run.id).status == "complete"


def test_nobody_is_kept_waiting_on_a_run_that_has_already_failed(app):
    run = app.run("""
        steps:
          - {id: ask, approval: {prompt: Ok}, on_failure: continue}
          - {id: bad, tool: check_item, with: {value: bad}}
    """)
    assert (run.status, run.error.step) == ("failed", "bad")


def test_a_tools_approval_is_bound_to_that_call_and_its_arguments(app):
    app.script(a=[use("wire", iban="A", cents=1), use("wire", iban="B", cents=2), "done"])
    run = app.run('{agents: {a: {tools: [wire]}}, steps: [{id: a, agent: a, task: "[[step=a]]"}]}')
    assert run.step("a").question.details == {
        "tool": "wire",
        "arguments": {"iban": "A", "cents": 1},
    }
    assert app.effects() == []
    app.client.approve(run.id, "a")
    run = app.wait(run.id)
    assert (run.step("a").question.details["arguments"]["iban"], app.effects()) == (
        "B",
        [["wire", "A", 1]],
    )
    app.client.reject(run.id, "a")
    assert (app.wait(run.id).error.code, len(app.effects()), len(app.calls())) == ("declined", 1, 2)
