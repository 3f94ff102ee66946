"""A call whose outcome is in doubt, still to come, or no longer wanted."""

import os
import signal
import threading
import time

import psutil
import pytest

from emaos.base.errors import Conflict
from emaos.engine import watchdog
from tests.support.bank import Bank, closed_port
from tests.support.harness import until, use

PAY = "steps: [{id: pay, tool: pay, with: {to: A, amount: 5}}]"
PAYER = '{agents: {a: {tools: [pay]}}, steps: [{id: pay, agent: a, task: "[[step=a]]"}]}'
PAY_AND_BOOK = """
    steps:
      - {id: pay, tool: pay, with: {to: A, amount: 5}}
      - {id: book, tool: book, with: {entry: "${{ steps.pay.output.receipt }}"}}
"""


def outcomes(app, run):
    return [entry["outcome"] for entry in app.events(run, "tool.called")]


@pytest.fixture
def gate(bank):
    """The bank books each payment, and answers only once this is set."""
    opened = threading.Event()
    bank.spoil = lambda payment: opened.wait
    yield opened
    opened.set()


@pytest.mark.parametrize(
    "way", ["hang up", "cut", "504", "html", "object", "refused", "exit", "bug"]
)
def test_a_spoiled_reply_is_put_to_a_person(app, bank, way):
    bank.write_project(app.project, client="httpx")
    bank.spoil_next(way)
    app.script(a=[use("pay", to="A", amount=5)] * 2 + ["done"])
    run = app.run(PAYER)
    asked = run.step("pay").question
    assert (run.status, asked.kind, bank.paid) == ("waiting", "outcome_unknown", ["A"])
    assert "ToolError" in asked.prompt and "read_only" in asked.prompt
    assert (app.resume(run).status, outcomes(app, run), len(app.calls())) == (
        "waiting",
        ["unknown"],
        1,
    )


def test_a_tool_that_returned_is_never_called_again_whatever_a_person_says(app, bank):
    bank.spoil_next("object")
    run = app.run(PAY)
    app.client.reject(run.id, "pay")
    assert app.resume(app.wait(run.id)).status == "waiting"
    app.client.approve(run.id, "pay", value="R1")
    assert (app.wait(run.id).output, bank.paid) == ("R1", ["A"])


def test_an_agent_cannot_repeat_an_idempotent_call_under_a_new_key(app, bank):
    bank.write_project(app.project, traits="idempotent=True")
    bank.spoil = lambda payment: "504"
    app.script(a=[use("pay", to="A", amount=5)] * 2 + ["done"])
    assert app.run(PAYER).status == "waiting"
    assert (len(bank.booked), len({payment["key"] for payment in bank.booked})) == (3, 1)


IN_THE_STACK_ALONE = "import contextlib\nwith contextlib.suppress(ImportError): import tokenizers"


@pytest.mark.parametrize("native", [IN_THE_STACK_ALONE, "import ctypes; ctypes.CDLL('libm.so.6')"])
def test_native_code_may_have_sent_something_unseen(app, bank, native):
    bank.write_project(app.project, more=native)
    url = f"http://127.0.0.1:{closed_port()}"
    run = app.run({"steps": [{"id": "pay", "tool": "pay_at", "with": {"url": url}}]})
    assert run.step("pay").question.kind == "outcome_unknown"


@pytest.mark.parametrize("client", ["httpx", "urllib"])
def test_a_call_that_never_connected_has_not_happened(app, bank, client):
    bank.write_project(app.project, client=client)
    port = closed_port()
    run = app.run({"steps": [{"tool": "pay_at", "with": {"url": f"http://127.0.0.1:{port}"}}]})
    assert (run.status, run.error.code, outcomes(app, run)) == ("failed", "tool_error", ["failed"])
    with Bank(port) as revived:
        assert (app.resume(run).status, revived.paid) == ("complete", ["X"])


@pytest.mark.parametrize("how", ["resume", "replace"])
def test_nobody_is_asked_about_a_call_that_may_still_finish(app, bank, gate, how):
    run_id = app.start(PAY)
    until(lambda: bank.booked)
    if how == "resume":
        app.client.resume(app.client.cancel(run_id).id, wait=False)
    else:
        store = app.client.service().store(run_id)
        watchdog.replace(store, store.step("pay"), "it looked dead")
        store.announce()
    time.sleep(3)
    gate.set()
    run = app.wait(run_id)
    assert (run.output, bank.paid, outcomes(app, run)) == ({"receipt": "R1"}, ["A"], ["done"])


def test_a_result_that_comes_after_the_question_is_kept_and_answers_it(app, bank, gate):
    bank.write_project(app.project, timeout=2)
    run_id = app.start(PAY)
    until(lambda: bank.booked)
    worker = psutil.Process(bank.booked[0]["pid"]).ppid()
    os.kill(worker, signal.SIGSTOP)
    try:
        gate.set()
        store = app.client.service().store(run_id)
        watchdog.replace(store, store.step("pay"), "it looked dead")
        store.announce()
        assert app.wait(run_id).status == "waiting"
    finally:
        os.kill(worker, signal.SIGCONT)
    until(lambda: app.client.show(run_id).status == "complete")
    run = app.client.show(run_id)
    assert (run.output, outcomes(app, run)) == ({"receipt": "R1"}, ["unknown", "done"])


@pytest.mark.parametrize("how", ["thread", "program"])
def test_a_tool_that_times_out_is_ended(app, bank, how):
    run = app.run({"steps": [{"tool": "dawdle", "with": {"how": how}}]})
    time.sleep(4)
    assert (run.status, bank.booked) == ("waiting", [])


def test_a_tool_that_times_out_is_ended_while_another_of_its_turn_goes_on(app, bank):
    turn = [use("dawdle", how="thread"), use("sleep", seconds=5)]
    app.script(a=[{"tools": [call["tool"] for call in turn]}, "done"])
    run = app.run(
        {
            "agents": {"a": {"tools": ["dawdle", "sleep"]}},
            "steps": [{"agent": "a", "task": "[[step=a]]"}],
        }
    )
    assert (run.status, bank.booked) == ("waiting", [])


def test_no_payment_begins_after_a_cancel_and_the_log_has_every_outcome(app, bank, gate):
    """There are more items than the local stack has workers, so some calls queue."""
    step = {"tool": "pay", "with": {"to": "P${{ item }}", "amount": 1}}
    run_id = app.start(
        {"steps": [{"fan_out": {"over": list(range(70)), "max_concurrent": 70, "step": step}}]}
    )
    until(lambda: len(bank.booked) == 64)
    run = app.client.cancel(run_id)
    gate.set()
    until(lambda: len(outcomes(app, run)) == 64)
    ordered = len(app.events(run, "tool.ordered"))
    until(lambda: len(app.events(run, "tool.refused")) == ordered - 64)
    time.sleep(1)
    assert (len(bank.booked), set(outcomes(app, run))) == (64, {"done"})
    assert (app.resume(run).status, len(bank.booked), len(set(bank.paid))) == ("complete", 70, 70)


def test_a_step_that_times_out_in_mid_call_logs_it_and_asks_before_another(app, bank, gate):
    run = app.run(PAY.replace("tool:", "timeout_seconds: 4, tool:"))
    assert (run.error.code, outcomes(app, run)) == ("timeout", ["unknown"])
    assert (app.resume(run).step("pay").question.kind, bank.paid) == ("outcome_unknown", ["A"])


@pytest.mark.parametrize("given", [None, {"id": "R1"}])
def test_a_resume_asks_again_for_a_result_that_the_next_step_failed_on(app, bank, given):
    bank.spoil_next("504")
    run = app.run(PAY_AND_BOOK)
    app.client.approve(run.id, "pay", value=given)
    assert app.wait(run.id).error.code == "invalid_expression"
    assert "book failed on the result" in app.resume(run).step("pay").question.prompt
    app.client.approve(run.id, "pay", value={"receipt": "R1"})
    assert (app.wait(run.id).status, bank.paid, bank.booked[1]["entry"]) == (
        "complete",
        ["A", "BOOKS"],
        "R1",
    )


def test_a_wrong_result_is_mended_by_approving_again(app, bank):
    bank.spoil_next("504")
    run = app.run(PAY)
    app.client.approve(run.id, "pay", value="R7")
    assert app.wait(run.id).output == "R7"
    with pytest.raises(Conflict):
        app.client.approve(run.id, "pay", value="R7")
    with pytest.raises(Conflict):  # A colleague's answer to the old question is no correction.
        app.client.approve(run.id, "pay", value="R8", question=run.step("pay").question.key)
    app.client.approve(run.id, "pay", value="R1")
    assert (app.wait(run.id).output, bank.paid) == ("R1", ["A"])
    assert app.client.verify(run.id).status == "complete"


def test_tool_steps_wait_for_the_breakers_probe(app, bank):
    port = closed_port()
    step = {"tool": "reach", "with": {"url": f"http://127.0.0.1:{port}", "item": "${{ item }}"}}
    run_id = app.start({"steps": [{"fan_out": {"over": list(range(40)), "step": step}}]})
    until(lambda: len(bank.reads) >= 5)
    time.sleep(6)
    tries = len(bank.reads)
    with Bank(port):
        assert (app.wait(run_id).output, tries < 12) == (list(range(40)), True)
