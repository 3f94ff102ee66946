"""No click may answer a question that nobody read."""

import pytest
from playwright.sync_api import expect

from emaos import Client
from tests.support.harness import until, use

from .test_runs import press

THREE = """
steps:
  - id: pay
    fan_out:
      over: [10, 20, 30]
      on_failure: partial
      step: {tool: wire, with: {iban: DE1, cents: "${{ item }}"}}
"""


def places(page):
    return [card.bounding_box() for card in page.locator(".question").all()]


def colleague(app):
    return Client(project=app.project, tenant=app.tenant, by="ann")


@pytest.mark.parametrize("address", ["inbox", "runs/r", "runs/r/step?path=pay"])
def test_a_card_stays_in_its_place_and_says_what_became_of_it(app, viewer, page, address):
    run = app.run(THREE, id="r")
    page.goto(viewer + address)
    cards, before = page.locator(".question"), places(page)
    button = cards.first.get_by_role("button", name="Approve").bounding_box()

    page.mouse.dblclick(button["x"] + 9, button["y"] + 9)
    expect(cards.first).to_contain_text("Approved by tester")
    page.mouse.click(button["x"] + 9, button["y"] + 9)
    colleague(app).reject("r", "pay/1", comment="Not <b>ours</b>. " * 40)
    expect(cards.nth(1)).to_contain_text("Rejected by ann · Not <b>ours</b>.")
    until(app.effects)
    colleague(app).cancel("r")
    expect(cards.nth(2)).to_contain_text("Withdrawn by ann · The run was cancelled.")
    expect(cards.get_by_role("button")).to_have_count(0)
    assert places(page) == before
    assert app.effects() == [["wire", "DE1", 10]]
    assert len(app.events(run, "person.answered")) == 2


def test_a_steps_next_question_goes_last(app, viewer, page):
    app.script(pay=[use("wire", iban="DE1", cents=5), use("wire", iban="DE1", cents=5000), "Done."])
    first = app.run("""
        agents: {clerk: {tools: [wire]}}
        steps: [{id: pay, agent: clerk, task: "[[step=pay]]"}]
    """)
    app.run("steps: [{id: ask, approval: {prompt: Another}}]")
    page.goto(f"{viewer}inbox")
    cards, before = page.locator(".question"), places(page)
    colleague(app).approve(first.id, "pay")
    expect(cards).to_contain_text(["Approved by ann", "Another", "5000"])
    assert places(page)[:2] == before


def test_a_question_that_is_asked_again_gets_a_new_card(app, viewer, page):
    run = app.run("steps: [{id: ask, approval: {prompt: Pay, output: {type: integer}}}]")
    page.goto(f"{viewer}inbox")
    cards = page.locator(".question")
    press(page, "Reject")
    expect(cards).to_contain_text("Rejected by tester")
    app.resume(app.wait(run.id))
    expect(cards).to_have_count(2)
    app.client.cancel(run.id)
    app.resume(run)
    expect(cards).to_contain_text(["Rejected by tester", "Withdrawn", "Approve"])
    colleague(app).approve(run.id, "ask", value=7)
    expect(cards.last).to_contain_text("Approved by ann with 7")


def test_an_answer_that_comes_second_shows_the_first(app, viewer, page):
    run = app.run("steps: [{id: ask, approval: {prompt: Pay}}]")
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")  # No polling.
    page.goto(f"{viewer}inbox")
    before = places(page)
    colleague(app).reject(run.id, "ask")
    press(page, "Approve")
    expect(page.locator("#notice.error")).to_contain_text("not waiting for an answer")
    expect(page.locator(".question")).to_contain_text("Rejected by ann")
    assert places(page) == before


def test_a_question_that_another_steps_failure_withdraws_says_so(app, viewer, page):
    page.goto(f"{viewer}inbox")
    run_id = app.start("""
        steps:
          - {id: ask, approval: {prompt: Pay}}
          - {id: gate, approval: {prompt: Go on}}
    """)
    expect(page.locator(".question")).to_have_count(2)
    app.client.reject(run_id, "gate")
    expect(page.locator(".question", has_text="Pay")).to_contain_text("since gate failed")


@pytest.mark.parametrize(("typed", "result"), [('{"id": 7}', {"id": 7}), ("NaN", "NaN")])
def test_a_call_that_happened_is_given_its_result(app, viewer, page, typed, result):
    run = app.run("steps: [{id: a, tool: pay, with: {iban: DE1, cents: 5, then: hang up}}]")
    page.goto(f"{viewer}inbox")
    page.get_by_label("The call's result").fill(typed)
    press(page, "It happened")
    expect(page.locator(".outcome")).to_contain_text("It happened said tester with")
    assert app.wait(run.id).output == result


def test_a_wrong_result_is_corrected_on_the_steps_page(app, viewer, page):
    run = app.run("steps: [{id: a, tool: pay, with: {iban: DE1, cents: 5, then: hang up}}]")
    app.client.approve(run.id, "a", value="wrong")
    app.wait(run.id)
    page.goto(f"{viewer}runs/{run.id}/step?path=a")
    press(page, "Correct the result")
    page.get_by_label("The right result").fill('{"id": 7}')
    press(page, "Correct it")
    until(lambda: app.client.show(run.id).output == {"id": 7})
    assert len(app.effects()) == 1


def test_a_required_value_cannot_be_left_empty(app, viewer, page):
    run = app.run("steps: [{id: a, approval: {prompt: How much, output: {type: integer}}}]")
    page.goto(f"{viewer}inbox")
    expect(page.locator("legend")).to_have_text("A value is required to approve")
    press(page, "Approve")
    expect(page.locator(".question .error")).to_contain_text("needs a value")
    assert app.client.show(run.id).status == "waiting"


def test_a_steps_flags_are_in_its_json_and_on_its_page(app, viewer, page):
    run = app.run("steps: [{id: a, tool: echo, with: {value: {flags: [The photo is dark.]}}}]")
    assert run.step("a")["flags"] == ["The photo is dark."]
    page.goto(f"{viewer}runs/{run.id}/step?path=a")
    expect(page.locator("#flags li")).to_have_text("The photo is dark.")


def test_a_fork_repeats_side_effects_only_if_the_box_is_ticked(app, viewer, page):
    run = app.run("steps: [{id: a, tool: pay, with: {iban: DE1, cents: 5}}]")
    page.goto(f"{viewer}runs/{run.id}/step?path=a")
    press(page, "Fork from here")
    press(page, "Start the fork")
    expect(page.locator("#fork .error")).to_contain_text('pay({"iban": "DE1", "cents": 5})')
    assert len(app.client.list()) == 1
    page.get_by_label("Make its side effects again").check()
    press(page, "Start the fork")
    until(lambda: len(app.effects()) == 2)
