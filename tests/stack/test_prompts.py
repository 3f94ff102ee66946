"""What agents are told, read as the model would read it."""

import json
import re

import pytest

from tests.support.harness import use

AGENTS = {"a": {}}
WRITE = {"id": "write", "depends_on": ["first"], "agent": "a", "task": "[[step=write]]"}
STUDY = {"agent": "a", "task": "Buy or sell ${{ item }}?"}


def told(app, first, input=None):
    app.script(
        {"contains": "sell Acme", "step": None, "replies": ["Buy."]},
        {"contains": "sell Globex", "step": None, "replies": ["Sell.\n\nNow."]},
    )
    run = app.run({"agents": AGENTS, "steps": [{"id": "first", **first}, WRITE]}, input)
    if run.status == "waiting":
        app.client.approve(run.id, "first", value=7)
        app.wait(run.id)
    return app.calls("write")[0]["text"]


@pytest.mark.parametrize("merge", ["list", "concat"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_fan_outs_results_stand_beside_their_items(app, merge, is_nested):
    step = {"fan_out": {"over": ["Acme", "Globex"], "step": STUDY, "merge": merge}}
    text = told(app, {"steps": [step]} if is_nested else step)
    assert "Task: Buy or sell [item]?\n\nFor Acme: Buy.\n\nFor Globex: Sell.\n\nNow.\n" in text


def test_a_synthesis_knows_each_results_item(app):
    step = {"steps": [STUDY, {"depends_on": ["0"], "agent": "a", "task": "Shorten it."}]}
    told(app, {"fan_out": {"over": ["Acme", "Globex"], "step": step, "merge": "synthesize"}})
    [text] = [call["text"] for call in app.calls() if "combined answer" in call["text"]]
    assert "For Acme: Shorten it." in text and "For Globex: Shorten it." in text


@pytest.mark.parametrize(
    ("first", "task"),
    [
        (
            {"agent": "a", "task": "${{ input.report }} Buy or sell ${{ input.firm }}?"},
            "sell Acme?",
        ),
        ({"tool": "lookup", "with": {"name": "${{ input.firm }}"}}, 'lookup({"name": "Acme"})'),
        (
            {"approval": {"prompt": "How many of ${{ input.firm }}?", "output": {}}},
            "A person was asked: How many of Acme?",
        ),
    ],
)
def test_a_handoff_says_what_it_is_about_in_a_few_words(app, first, task):
    text = told(app, first, {"firm": "Acme", "report": "word " * 5000})
    assert task in text and len(text) < 600 and "${{" not in text


PLAN = {"json": {"steps": [{"id": "x", "agent": "a", "task": "[[step=x]]"}]}}
INNER = {"agent": "a", "task": "[[step=x]]"}


@pytest.mark.parametrize(
    ("pattern", "reader"),
    [
        ({"steps": [INNER]}, "x"),
        ({"pipeline": {"stages": [INNER]}}, "x"),
        ({"fan_out": {"over": [1], "step": INNER}}, "x"),
        ({"plan": {"task": "[[step=p]]"}}, "p"),
        ({"supervisor": {"task": "[[step=p]]", "workers": ["a"], "merge": "list"}}, "p"),
    ],
)
def test_a_rejected_patterns_agents_see_the_draft(app, pattern, reader):
    verdicts = [{"json": {"score": score, "feedback": "Too dull."}} for score in (0, 1)]
    app.script(judge=verdicts, p=[PLAN], x=["FIRST DRAFT", "Better."])
    run = app.run(
        {"agents": AGENTS, "steps": [{**pattern, "critic": {"rubric": "[[step=judge]]"}}]}
    )
    assert run.status == "complete"
    assert re.search(r"(?s)<previous_answer>.*FIRST DRAFT.*Too dull", app.calls(reader)[1]["text"])


@pytest.mark.parametrize("is_own", [True, False])
def test_an_item_gets_its_entry_of_the_fan_outs_own_list_and_of_no_other(app, is_own):
    verdicts = [{"json": {"score": score, "feedback": "Too dull."}} for score in (0, 1)]
    app.script(judge=verdicts, x=["OF X"], y=["OF Y"], z=[{"json": {"value": ["ONE", "TWO"]}}])
    step = {"fan_out": {"over": ["x", "y"], "step": {"agent": "a", "task": "[[step=${{ item }}]]"}}}
    other = {"depends_on": ["0"], "agent": "a", "task": "[[step=z]]", "output": {"type": "array"}}
    judged = {
        **(step if is_own else {"steps": [step, other]}),
        "critic": {"rubric": "[[step=judge]]"},
    }
    assert app.run({"agents": AGENTS, "steps": [judged]}).status == "complete"
    shown = re.findall(r"OF X|OF Y|ONE|TWO", app.calls("y")[1]["text"])
    assert shown == (["OF Y"] if is_own else ["ONE", "TWO"])


@pytest.mark.parametrize("at_once", [1, 20])
def test_a_long_tool_loop_stays_below_the_dearer_tier_and_loses_no_result(app, at_once):
    pages = [use("page", number=n, length=30_000)["tool"] for n in range(20)]
    turns = [{"tools": pages[n : n + at_once]} for n in range(0, 20, at_once)]
    app.script(a=[*turns, use("read_result", id="0.0", offset=0), "Done."])
    agents = {"a": {"tools": ["page"], "max_turns": 30}}
    step = {"agent": "a", "task": "[[step=a]]"}
    run = app.run({"agents": agents, "budget": {"tokens": 5_000_000}, "steps": [step]})
    calls = app.calls()
    assert run.status == "complete" and max(call["input_tokens"] for call in calls) < 100_000
    assert 'read_result with id "0.0"' in calls[-2]["text"]
    assert ["page 0 of" in call["text"] for call in calls[-2:]] == [False, True]
    assert "page 19 of" in calls[-2]["text"]
    assert "toolUse" not in json.dumps(
        next(c for c in calls if "Put aside" in c["text"])["body"]["messages"]
    )
