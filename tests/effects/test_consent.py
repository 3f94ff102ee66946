"""Nothing acts past a no, on a spent yes, or as other code than was agreed to."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from emaos.base.errors import Conflict, UserError
from tests.support.harness import statuses, use

OK = {"id": "ok", "approval": {"prompt": "Pay?"}, "on_failure": "continue"}
PAY = {"id": "pay", "tool": "pay", "with": {"to": "A", "amount": 5}}
READ = {"id": "read", "tool": "read", "with": {"name": "x"}}
BOXES = {
    "graph": {"steps": [OK]},
    "pipeline": {"pipeline": {"stages": [OK, READ]}},
    "fan-out": {"fan_out": {"over": [1], "step": OK}},
    "nested": {"fan_out": {"over": [1], "step": {"steps": [{"pipeline": {"stages": [OK]}}]}}},
    "failed inside": {
        "steps": [{"steps": [{**OK, "on_failure": "fail"}], "on_failure": "continue"}]
    },
    "workflow": {"workflow": "ask"},
}


def answer(app, run, approved=True, **more):
    [step] = [step for step in run.steps if step.question]
    (app.client.approve if approved else app.client.reject)(run.id, step.id, **more)
    return app.wait(run.id)


@pytest.mark.parametrize("when", [True, "${{ steps.box.status == 'complete' }}"])
@pytest.mark.parametrize("box", BOXES)
def test_a_no_inside_a_pattern_holds_back_the_payment_after_it(app, bank, box, when):
    (app.project / "workflows" / "ask.yaml").write_text(app.write({"steps": [OK]}).read_text())
    steps = [{"id": "box", **BOXES[box]}, {**PAY, "depends_on": ["box"], "when": when}]
    run = answer(app, app.run({"steps": steps}), approved=False)
    assert (run.status, run.step("pay").status, bank.booked) == ("partial", "skipped", [])


@pytest.mark.parametrize(
    ("inside", "when", "paid"),
    [
        ({**READ, "when": "${{ steps.ok.status == 'failed' }}"}, True, ["A"]),
        ({**READ, "when": "${{ steps.ok.status == 'complete' }}"}, True, []),
        (
            {**READ, "when": "${{ steps.ok.status == 'complete' }}"},
            "${{ steps.box.status != 'failed' }}",
            ["A"],
        ),
    ],
)
def test_a_no_that_was_dealt_with_holds_back_nothing(app, bank, inside, when, paid):
    steps = [{"id": "box", "steps": [OK, inside]}, {**PAY, "depends_on": ["box"], "when": when}]
    answer(app, app.run({"steps": steps}), approved=False)
    assert bank.paid == paid


@pytest.mark.parametrize(
    ("when", "paid"), [(True, []), ("${{ steps.box.status != 'failed' }}", ["A"])]
)
def test_a_failure_inside_a_pattern_is_heeded_by_reading_the_patterns_status(app, bank, when, paid):
    bank.values["x"] = None
    box = {
        "id": "box",
        "fan_out": {"over": [1], "step": {"steps": [{**READ, "on_failure": "continue"}]}},
    }
    app.run({"steps": [box, {**PAY, "depends_on": ["box"], "when": when}]})
    assert bank.paid == paid


@pytest.mark.parametrize(
    ("schema", "entry", "booked"),
    [
        ({"type": "object", "required": ["amount"]}, "${{ steps.ok.output.value }}", UserError),
        ({"type": "integer"}, "${{ steps.ok.output }}", UserError),
        ({"type": "integer"}, "${{ steps.ok.output.value || `3` }}", 3),
        ({"type": "integer", "default": 4}, "${{ steps.ok.output.value }}", 4),
        ({"type": ["integer", "null"]}, "${{ steps.ok.output.value }}", None),
    ],
)
def test_an_approvals_value_may_be_left_out_only_where_that_is_provided_for(
    app, bank, schema, entry, booked
):
    ok = {"id": "ok", "approval": {"prompt": "How much?", "output": schema}}
    run = app.run({"steps": [ok, {"tool": "book", "with": {"entry": entry}}]})
    if booked is UserError:
        with pytest.raises(UserError, match="needs a value"):
            answer(app, run)
        assert answer(app, run, approved=False).error.code == "declined"
    else:
        assert (answer(app, run).status, bank.booked[0]["entry"]) == ("complete", booked)


def test_an_answer_with_a_key_is_no_answer_to_the_steps_next_question(app, bank):
    app.script(a=[use("wire", to="A", amount=1), use("wire", to="B", amount=2), "done"])
    run = app.run(
        {
            "agents": {"a": {"tools": ["wire"]}},
            "steps": [{"id": "a", "agent": "a", "task": "[[step=a]]"}],
        }
    )
    command = ["approve", run.id, "a", "--question", run.step("a").question.key]
    assert " ".join(command[:4]) in app.cli("show", run.id).stderr
    assert app.cli(*command).returncode == 0
    app.wait(run.id)
    assert (app.cli(*command).returncode, bank.paid) == (2, ["A"])


def test_a_tool_that_has_gained_an_approval_is_asked_about(app, bank):
    bank.spoil_next("refuse")
    run = app.run({"steps": [PAY]})
    bank.write_project(app.project, traits="approval=True")
    run = app.resume(run)
    assert (run.step("pay").question.kind, bank.booked) == ("tool_call", [])
    assert (answer(app, run).status, bank.paid) == ("complete", ["A"])


@pytest.mark.parametrize(
    "steps",
    [[{**PAY, "tool": "wire"}], [OK, {**PAY, "when": "${{ steps.ok.status == 'complete' }}"}]],
)
def test_a_tool_that_changed_after_the_question_is_asked_about_again(app, bank, steps):
    run = app.run({"steps": steps})
    bank.write_project(app.project, unit="cents")
    app.client.service(app.client.project)
    run = answer(app, run)
    assert ("has changed" in run.step("pay").question.prompt, bank.booked) == (True, [])
    assert (answer(app, run).status, [payment["unit"] for payment in bank.booked]) == (
        "complete",
        ["cents"],
    )
    [called] = app.events(run, "tool.called")
    assert called["code_digest"] == app.client.project.catalog.tools[called["tool"]].code


def test_a_change_to_another_tool_asks_nobody_again(app, bank):
    run = app.run({"steps": [{**PAY, "tool": "wire"}]})
    bank.write_project(app.project, more="\n# A remark.\n@tool\ndef other() -> None: ...\n")
    app.client.service(app.client.project)
    assert (answer(app, run).status, bank.paid) == ("complete", ["A"])


@pytest.mark.parametrize("was", ["read_only=True", "idempotent=True"])
def test_a_tool_that_is_no_longer_safe_to_repeat_is_not_repeated(app, bank, was):
    bank.write_project(app.project, traits=was)
    bank.spoil_next("refuse", "504")
    run = app.run({"steps": [PAY]})
    bank.write_project(app.project)
    run = app.resume(run)
    assert (run.status, bank.paid) == ("waiting", ["A"])
    assert (answer(app, run).status, bank.paid) == ("complete", ["A"])


CHAIN = {
    "steps": [
        {**PAY, "id": "early", "with": {"to": "EARLY", "amount": 1}},
        {"id": "ok", "depends_on": ["early"], "approval": {"prompt": "Pay?"}},
        {**PAY, "id": "deposit", "depends_on": ["ok"], "with": {"to": "DEPOSIT", "amount": 1}},
        {**READ, "depends_on": ["deposit"]},
        {**PAY, "depends_on": ["read"]},
        {**READ, "id": "never", "depends_on": ["pay"], "when": False},
        {**READ, "id": "last", "depends_on": ["never"]},
    ]
}


def test_a_fork_lists_the_side_effects_that_it_would_repeat(app, bank):
    run = answer(app, app.run(CHAIN))
    refused = app.cli("fork", run.id, "--from", "read")
    assert (refused.returncode, len(app.client.list())) == (2, 1)
    assert (
        'pay: pay({"to": "A", "amount": 5})' in refused.stderr
        and "--repeat-effects" in refused.stderr
    )
    assert "DEPOSIT" not in refused.stderr and "EARLY" not in refused.stderr
    assert app.client.fork(run.id, "last").status == "complete"
    assert bank.paid == ["A", "DEPOSIT", "EARLY"]


def test_a_fork_that_repeats_a_side_effect_asks_again_and_repeats_no_other(app, bank):
    run = answer(app, app.run(CHAIN))
    fork = app.client.fork(run.id, "read", repeat_effects=True)
    assert (statuses(fork)["ok"], len(bank.booked)) == ("waiting", 3)
    assert (answer(app, fork).status, bank.paid) == ("complete", ["A", "A", "DEPOSIT", "EARLY"])
    with pytest.raises(UserError, match="EARLY"):
        app.client.fork(fork.id, "early")


def test_a_fork_of_one_item_asks_about_that_item_alone(app, bank):
    item = {"steps": [{**OK, "on_failure": "fail"}, {**PAY, "depends_on": ["ok"]}]}
    run = app.run({"steps": [{"id": "each", "fan_out": {"over": [1, 2], "step": item}}]})
    for n in range(2):
        app.client.approve(run.id, f"each/{n}/ok")
    fork = app.client.fork(app.wait(run.id).id, "each/1/pay", repeat_effects=True)
    assert [step.id for step in fork.steps if step.question] == ["each/1/ok"]
    assert (answer(app, fork).status, len(bank.booked)) == ("complete", 3)


def test_a_fork_lists_a_side_effect_whose_step_was_edited(app, bank):
    run = app.run({"steps": [PAY, READ]})
    edited = app.write({"steps": [{**PAY, "with": {"to": "A", "amount": 6}}, READ]})
    with pytest.raises(UserError, match="side effects again"):
        app.client.fork(run.id, "read", workflow=edited)


def test_a_resumed_fork_takes_over_the_payments_of_its_source(app, bank):
    bank.partial, bank.values = {"x"}, {"x": ["B"]}
    each = {
        "over": "${{ steps.read.output }}",
        "step": {**PAY, "with": {"to": "${{ item }}", "amount": 1}},
    }
    pay = {"id": "pay", "when": "${{ steps.read.status != 'failed' }}", "fan_out": each}
    fork = app.client.fork(app.run({"steps": [READ, pay, {**READ, "id": "other"}]}).id, "other")
    bank.partial, bank.values = set(), {"x": ["A", "B"]}
    assert (app.resume(fork).status, bank.paid) == ("complete", ["A", "B"])


@pytest.mark.parametrize("steps", [["last", "last", "last"], ["last", "other", "last"]])
def test_forks_with_one_id_make_one_whole_run(app, bank, steps):
    each = {"id": "each", "fan_out": {"over": list(range(40)), "max_concurrent": 8, "step": READ}}
    run = app.run({"steps": [each, {**READ, "id": "other"}, {**READ, "id": "last"}]})
    service = app.client.service()

    def fork(step):
        try:
            return service.fork(run.id, step, service.definition(run.id), "twin") and step
        except Conflict:
            return None

    with ThreadPoolExecutor(3) as pool:
        assert len(set(filter(None, pool.map(fork, steps)))) == 1
    assert (statuses(app.wait("twin")), len(bank.reads)) == (statuses(run), 43)


@pytest.mark.parametrize(
    ("allowed", "status", "paid"), [("", 3, []), ("side_effects: [pay]", 0, ["A"])]
)
def test_an_eval_makes_no_side_effect_unless_its_suite_says_so(app, bank, allowed, status, paid):
    suite = (
        f"workflow: {app.write({'steps': [PAY]})}\n{allowed}\ncases: [{{expect: {{receipt: R1}}}}]"
    )
    done = app.cli("eval", app.write(suite, "suite"))
    assert (done.returncode, bank.paid) == (status, paid)
    assert allowed or "side_effects: [pay]" in " ".join((done.stdout + done.stderr).split())
