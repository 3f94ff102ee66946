"""Work that is done again takes over the side effects that were already made."""

import re

import pytest

from tests.support.harness import use

READ_THEN_PAY = """
    agents: {a: {tools: [pay]}}
    steps:
      - {id: read, fan_out: {over: [a, b, c, d], on_failure: partial, step: {tool: read, with: {name: "${{ item }}"}}}}
      - id: pay
        when: ${{ steps.read.status != 'failed' }}
        fan_out: {over: "${{ steps.read.output[?to] }}", max_concurrent: %d, step: %s}
"""
PAY_ITEM = '{tool: pay, with: {to: "${{ item.to }}", amount: 5}}'
JUDGED = {
    "agents": {"a": {"tools": ["pay"]}},
    "steps": [{"id": "a", "agent": "a", "task": "[[step=a]]", "critic": {"checks": ["is_good"]}}],
}


def invoices(payees, **more):
    return {name: to and {"to": to, **more} for name, to in zip("abcd", payees, strict=True)}


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("step", [PAY_ITEM, f"{{steps: [{PAY_ITEM}]}}"])
def test_items_that_shift_are_not_paid_again(app, bank, step, width):
    bank.values = invoices(["A", None, "C", "D"])
    run = app.run(READ_THEN_PAY % (width, step))
    receipts = run.output
    bank.values = invoices("ABCD")
    run = app.resume(run)
    assert (run.status, bank.paid) == ("complete", [*"ABCD"])
    assert run.output == [receipts[0], {"receipt": "R4"}, *receipts[1:]]
    assert len(app.events(run, "tool.called")) - 5 == 4


def test_items_that_shift_and_change_are_not_paid_again(app, bank):
    workflow = """
        steps:
          - {id: read, tool: read, with: {name: all}}
          - id: pay
            when: ${{ steps.read.status != 'failed' }}
            fan_out: {over: "${{ steps.read.output }}", max_concurrent: 1, step: %s}
    """
    bank.partial, bank.values = {"all"}, {"all": [{"to": to, "note": 1} for to in "ABC"]}
    run = app.run(workflow % PAY_ITEM)
    bank.partial, bank.values = set(), {"all": [{"to": to, "note": 2} for to in "CDBB"]}
    assert (app.resume(run).status, bank.paid) == ("complete", [*"ABBCD"])


@pytest.mark.parametrize("payees", [["X", None, "X", "X"], [None, "X", "X", "X"]])
def test_items_that_each_ask_for_the_same_payment_each_make_it(app, bank, payees):
    bank.values = invoices(payees)
    run = app.run(READ_THEN_PAY % (2, PAY_ITEM))
    assert bank.paid == ["X"] * 3
    bank.values = invoices("XXXX")
    run = app.resume(run)
    assert (bank.paid, len({paid["receipt"] for paid in run.output})) == (["X"] * 4, 4)


def test_a_resumed_item_does_not_take_the_payment_of_one_that_is_kept(app, bank):
    bank.spoil_next("refuse")
    over = {"over": [0] * 30, "max_concurrent": 1, "on_failure": "partial"}
    run = app.run(
        {
            "steps": [
                {"fan_out": {**over, "step": {"tool": "pay", "with": {"to": "X", "amount": 1}}}}
            ]
        }
    )
    assert (app.resume(run).status, len(bank.booked)) == ("complete", 30)
    assert app.events(run, "tool.reused") == []


def test_a_payment_that_moves_to_an_earlier_step_is_taken_from_the_later(app, bank):
    workflow = """
        steps:
          - {id: read, tool: read, with: {name: all}}
          - id: first
            when: ${{ steps.read.status != 'failed' }}
            fan_out: {over: "${{ steps.read.output.first }}", step: %s}
          - id: second
            depends_on: [first]
            when: ${{ steps.read.status != 'failed' }}
            fan_out: {over: "${{ steps.read.output.second }}", step: %s}
    """
    bank.partial, bank.values = (
        {"all"},
        {"all": {"first": [], "second": [{"to": "A"}, {"to": "B"}]}},
    )
    run = app.run(workflow % (PAY_ITEM, PAY_ITEM))
    bank.partial, bank.values = (
        set(),
        {"all": {"first": [{"to": "A"}, {"to": "B"}], "second": [{"to": "B"}]}},
    )
    assert (app.resume(run).status, bank.paid) == ("complete", [*"ABB"])


def test_a_tool_that_reads_the_input_is_not_taken_over_for_another_input(app, bank):
    (app.project / "workflows" / "one.yaml").write_text("steps: [{tool: pay_input}]")
    bank.values = invoices(["A", None, "C", "D"])
    run = app.run(READ_THEN_PAY % (1, '{workflow: one, with: {to: "${{ item.to }}"}}'))
    bank.values = invoices("ABCD")
    assert (app.resume(run).status, bank.paid) == ("complete", [*"ABCD"])


@pytest.mark.parametrize(
    "pattern", [{"plan": {"agents": ["a"]}}, {"supervisor": {"workers": ["a"], "merge": "list"}}]
)
@pytest.mark.parametrize("memo", ["", "again"])
def test_a_rejected_plan_that_renames_its_step_pays_once(app, bank, pattern, memo):
    plans = [{"json": {"steps": [{"id": n, "agent": "a", "task": f"[[step={n}]]"}]}} for n in "xy"]
    app.script(
        p=plans,
        x=[use("pay", to="A", amount=5), "done"],
        y=[use("pay", to="A", amount=5, memo=memo), "done"],
    )
    bank.reject_next(1)
    step = {kind: {"task": "[[step=p]]", **settings} for kind, settings in pattern.items()}
    run = app.run({**JUDGED, "steps": [{**step, "critic": {"checks": ["is_good"]}}]})
    assert (run.status, bank.paid) == ("complete", ["A"])
    assert "R1" in app.calls("y")[0]["text"] and "R1" in app.calls("p")[1]["text"]


def test_a_rejected_agent_does_not_pay_what_its_colleague_paid(app, bank):
    pay = use("pay", to="A", amount=5)
    app.script(
        {
            "contains": "LEAD",
            "replies": [use("delegate", agent="b", task="HELP"), "done", pay, "done"],
        },
        {"contains": "HELP", "replies": [pay, "paid"]},
    )
    bank.reject_next(1)
    agents = {"a": {"tools": ["pay"], "delegates": ["b"]}, "b": {"tools": ["pay"]}}
    run = app.run({"agents": agents, "steps": [{**JUDGED["steps"][0], "task": "LEAD"}]})
    assert (run.status, bank.paid) == ("complete", ["A"])


@pytest.mark.parametrize(
    "again", [{"amount": 100.0}, {"memo": ""}, {"to": "a"}, {"amount": "100.00"}], ids=str
)
def test_the_same_call_in_other_words_is_replayed_and_marked(app, bank, again):
    first = {"to": "A", "amount": 100}
    app.script(a=[use("pay", **first), "done", use("pay", **first | again), "done"])
    bank.reject_next(1)
    run = app.run(JUDGED)
    opening, result = (call["body"]["messages"][-1]["content"] for call in app.calls()[2:])
    assert (run.status, run.step("a").flags, bank.paid) == ("complete", [], ["A"])
    assert (
        'pay({"to": "A", "amount": 100}) was made, and returned: {"receipt": "R1"}'
        in opening[0]["text"]
    )
    assert "R1" in str(result) and "It was not made again" in str(result)


@pytest.mark.parametrize(
    ("then", "paid"),
    [
        ([], 1),
        ([{"memo": "b"}], 1),
        ([{"memo": "a"}], 2),
        ([{"memo": "a"}, {"to": "B"}], 3),
        ([{"memo": "a"}, {"memo": "b"}], 2),
    ],
    ids=str,
)
def test_a_differing_call_is_made_only_if_the_agent_insists(app, bank, then, paid):
    calls = [
        use("pay", **{"to": "A", "amount": 5} | changes) for changes in [{}, {"memo": "a"}, *then]
    ]
    app.script(a=[calls[0], "done", *calls[1:], "done"])
    bank.reject_next(1)
    run = app.run(JUDGED)
    held = str(app.calls()[3]["body"]["messages"][-1]["content"])
    assert (run.status, len(bank.booked)) == ("complete", paid)
    assert "Not made" in held and "R1" in held


def test_calls_that_are_held_back_or_replayed_are_no_loop_of_edits(app, bank):
    wordings = [{}, {"memo": "x"}, {"amount": 5.0}, {"memo": "x"}]
    turns = [use("pay", **{"to": "A", "amount": 5} | words) for words in wordings]
    app.script(a=[reply for turn in turns * 2 for reply in (turn, "done")])
    bank.reject_next(7)
    critic = {"checks": ["is_good"], "attempts": 8}
    run = app.run({**JUDGED, "steps": [{**JUDGED["steps"][0], "critic": critic}]})
    assert (run.status, bank.paid) == ("complete", ["A"])
    store = app.client.service().store(run.id)
    assert [len(row["edits"]) for row in store.calls.query(store.pk, "edits#")] == [1]


def test_a_replayed_call_is_made_afresh_when_asked_for_again(app, bank):
    pay = use("pay", to="A", amount=5)
    app.script(a=[pay, "done", pay, pay, "done"])
    bank.reject_next(1)
    assert (app.run(JUDGED).status, bank.paid) == ("complete", ["A", "A"])
    assert len({payment["key"] for payment in bank.booked}) == 2


def test_an_agent_whose_item_has_shifted_is_told_of_its_own_payment_alone(app, bank):
    app.script(
        **{
            to: [
                use("pay", to=to, amount=5),
                "done",
                use("pay", to=to, amount=5, memo="again"),
                "done",
            ]
            for to in "ABCD"
        }
    )
    bank.values = invoices(["A", None, "C", "D"])
    run = app.run(READ_THEN_PAY % (1, '{agent: a, task: "[[step=${{ item.to }}]]"}'))
    bank.values = invoices("ABCD")
    assert (app.resume(run).status, bank.paid) == ("complete", [*"ABCD"])
    assert "earlier" not in app.calls("B")[0]["text"]
    assert '"to": "C"' in (told := app.calls("C")[2]["text"]) and '"to": "D"' not in told


def test_equal_items_that_shift_are_not_paid_again_through_a_colleague(app, bank):
    """The second stays where it is, so its colleague's step is kept. The first moves behind it."""
    workflow = """
        agents: {lead: {delegates: [payer]}, payer: {tools: [pay]}}
        steps:
          - {id: read, tool: read, with: {name: list}}
          - id: pay
            when: ${{ steps.read.status != 'failed' }}
            fan_out: {over: "${{ steps.read.output }}", max_concurrent: 1, step: {agent: lead, task: "[[step=lead]] ${{ item }}"}}
    """
    memos = iter("abcdefgh")

    def payee(prompt):
        return re.findall(r"]] ([A-Z])\b", prompt)[-1]

    def delegate(prompt):
        return use("delegate", agent="payer", task=f"[[step=payer]] {payee(prompt)}")

    def pay(prompt):
        if "[[step=lead]]" in prompt or "receipt" in prompt.rpartition("[[step=payer]]")[2]:
            return {"text": "Done."}
        return use("pay", to=payee(prompt), amount=5, memo=next(memos))

    app.script(lead=[delegate], payer=[pay])
    bank.values, bank.partial = {"list": ["C", "C"]}, {"list"}
    run = app.run(workflow)
    bank.values, bank.partial = {"list": ["B", "C", "C"]}, set()
    assert (app.resume(run).status, bank.paid) == ("complete", ["B", "C", "C"])
    assert (app.client.fork(run.id, "pay/2").status, bank.paid) == ("complete", ["B", "C", "C"])


def test_an_agent_that_rewords_its_call_does_not_take_another_items(app, bank):
    plain, worded = use("pay", to="X", amount=5), use("pay", to="X", amount=5, memo="m")
    app.script(
        a=[worded, "done", plain, "done"], c=[plain, "done", plain, "done"], b=["nothing due"]
    )
    bank.values = {name: {"to": name} for name in "abc"} | {"b": None, "d": {}}
    run = app.run(READ_THEN_PAY % (1, '{agent: a, task: "[[step=${{ item.to }}]]"}'))
    bank.values["b"] = {"to": "b"}
    assert (app.resume(run).status, bank.paid) == ("complete", ["X", "X"])


def test_a_tool_that_gains_a_parameter_still_takes_over_its_call(app, bank):
    pay = use("pay", to="A", amount=5)
    app.script(a=[pay, "done", use("pay", to="a", amount=5), "done"])
    bank.reject_next(1)
    step = {**JUDGED["steps"][0], "critic": {"checks": ["is_good"], "attempts": 1}}
    run = app.run({**JUDGED, "steps": [step]})
    tools = app.project / "tools.py"
    tools.write_text(
        tools.read_text().replace('memo: str = ""', 'memo: str = "", currency: str = "EUR"')
    )
    assert (app.resume(run).status, bank.paid) == ("complete", ["A"])
