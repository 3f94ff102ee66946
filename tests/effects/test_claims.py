"""A run claims no more than it did, and keeps one customer's answer from another."""

import pytest

from emaos import Client
from tests.support.harness import use

PAYER = {
    "agents": {"a": {"tools": ["pay"]}},
    "steps": [{"id": "a", "agent": "a", "task": "[[step=a]]"}],
}


@pytest.mark.parametrize(
    ("then", "status"),
    [
        ([], "partial"),
        ([use("pay", to="B", amount=7)], "partial"),
        ([use("pay", to="A", amount=5)], "complete"),
        ([use("pay", to="A", amount=4, memo="less")], "complete"),
    ],
)
def test_an_agent_whose_payment_failed_is_not_done_by_saying_so(app, bank, then, status):
    bank.spoil_next("refuse")
    app.script(a=[use("pay", to="A", amount=5), *then, "Done."])
    run = app.run(PAYER)
    assert (run.status, run["steps"][0]["flags"]) == (status, ["a call to pay failed"])
    assert any("the bank refused" in note for note in run.missing) == (status == "partial")


@pytest.mark.parametrize(
    ("first", "then", "status"),
    [
        ({"to": "Ann"}, {"to": "Bob"}, "partial"),
        ({"to": "Ann", "memo": "May"}, {"to": "Ann", "memo": "June"}, "partial"),
        ({"to": "Anne"}, {"to": "Ann"}, "complete"),
        ({"to": "Ann", "memo": ""}, {"to": "ann"}, "complete"),
    ],
)
def test_another_job_of_the_task_does_not_put_a_failed_one_right(app, bank, first, then, status):
    bank.spoil_next("refuse")
    app.script(a=[use("pay", amount=5, **first), use("pay", amount=5, **then), "Done."])
    step = {"agent": "a", "task": "[[step=a]] Pay Ann and Bob 5 each, for May and for June."}
    assert app.run({**PAYER, "steps": [step]}).status == status


def test_a_payment_with_wrong_arguments_has_not_happened_either(app, bank):
    app.script(a=[use("pay", payee="A"), "Done."])
    assert app.run(PAYER).status == "partial"


def test_a_failed_payment_stays_missing_until_an_attempt_makes_it(app, bank):
    bank.spoil_next("refuse")
    pay = use("pay", to="A", amount=5)
    app.script(a=[pay, "Done.", "Really done.", pay, "Done."])
    run = app.run(PAYER)
    assert app.resume(run).status == "partial"
    assert (app.resume(run).status, bank.paid) == ("complete", ["A"])


def test_a_supervisor_whose_workers_all_fail_fails_with_a_list_too(app):
    plan = {"json": {"steps": [{"id": "x", "agent": "a", "task": "[[step=x]]"}]}}
    app.script(p=[plan], x=[{"error": "ValidationException"}])
    step = {"supervisor": {"task": "[[step=p]]", "workers": ["a"], "merge": "list"}}
    run = app.run({"agents": {"a": {}}, "steps": [step]})
    assert (run.status, run.error.code) == ("failed", "model_error")


def test_a_cached_answer_that_rests_on_the_input_or_the_caller_is_theirs_alone(app, bank):
    app.script(
        {"contains": "customer 1 of tester", "replies": ["one"]},
        {"contains": "customer 1 of other", "replies": ["other"]},
        {"contains": "customer 2", "replies": ["two"]},
        a=[use("whose")],
    )
    step = {"agent": "a", "task": "[[step=a]]", "cache_minutes": 5}
    workflow = app.write({"agents": {"a": {"tools": ["whose"]}}, "steps": [step]})
    other = Client(project=app.project, tenant=app.tenant, by="other")
    asked = [(app.client, 1), (app.client, 2), (other, 1), (app.client, 1)]
    runs = [client.run(workflow, {"customer": customer}) for client, customer in asked]
    assert [(run.output, run.usage.calls) for run in runs] == [
        ("one", 2),
        ("two", 2),
        ("other", 2),
        ("one", 0),
    ]


def test_chained_steps_and_those_that_ran_ahead_hit_the_cache(app, bank):
    app.script(
        {"step": "s0", "contains": "TOOL RESULT", "replies": ["seen"]}, s0=[use("read", name="x")]
    )
    bank.values["x"] = "TOOL RESULT"
    critic = {"rubric": "[[step=judge sleep=1]]"}
    steps = [
        {
            "id": f"s{n}",
            "agent": "a",
            "task": f"[[step=s{n}]]",
            "cache_minutes": 5,
            "depends_on": [f"s{n - 1}"] * bool(n),
        }
        for n in range(3)
    ]
    workflow = {
        "agents": {"a": {"tools": ["read"]}},
        "steps": [{**steps[0], "critic": critic}, *steps[1:]],
    }
    first = app.run(workflow, {"n": 1})
    assert app.events(first, "work.ahead")
    assert app.run(workflow, {"n": 2}).usage.calls == 0
