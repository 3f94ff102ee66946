"""Reading and steering runs, in Chromium."""

import re
from itertools import pairwise

from playwright.sync_api import expect

from tests.support.harness import use

from . import scenes


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def status(page):
    return page.locator("h1 .badge")


def critical(page):
    lanes = page.locator(".lane.critical").all()
    return [lane.get_attribute("id").removeprefix("lane-") for lane in lanes]


def test_a_live_run_is_followed_to_its_end_and_explained(app, viewer, page):
    scenes.script_brief(app, pace=0.2, agreement="CONTRADICTION")
    page.goto(viewer)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    run_id = app.start(scenes.BRIEF)
    page.get_by_role("link", name="supplier-brief").click()
    expect(page.locator("#heading")).to_contain_text(run_id)
    page.evaluate("window.wasNeverReloaded = true")
    page.get_by_text("Input", exact=True).click()

    expect(page.locator(".question .sides article")).to_contain_text(["Kestrel", "98% on time"])
    expect(page.locator('[data-step="write"]')).to_have_class("node pending")
    press(page, "Approve")
    expect(status(page)).to_have_text("complete")
    assert page.evaluate("window.wasNeverReloaded")
    expect(page.locator("#input")).to_have_attribute("open", "")

    sections = [card.get_attribute("id") for card in page.locator("main > section").all()]
    assert sections == ["result", "graph", "timeline", "spend", "record"]
    expect(page.locator("#result strong")).to_have_text("4% dearer")
    box = {
        node.get_attribute("data-step"): node.locator("rect").bounding_box()
        for node in page.locator("[data-step]").all()
    }
    left = {path: place["x"] for path, place in box.items()}
    assert left["study"] < left["study/1"] < left["choose"] < left["choose/buyer"]
    assert left["choose/buyer"] < left["choose:adjudicator"] < left["write"]
    assert left["choose"] + box["choose"]["width"] < left["write"]
    assert critical(page)[-2:] == ["choose:adjudicator", "write"]
    for lane, activity in (("write", "model"), ("contract", "tool"), ("choose", "person")):
        expect(page.locator(f"#lane-{lane} .{activity}-time").first).to_be_visible()
    tokens = sum(int(cell.replace(",", "")) for cell in _column(page, "By model", 4))
    assert tokens == app.billed_tokens()
    calls = dict(zip(_column(page, "By step", 1), _column(page, "By step", 3), strict=True))
    assert (calls["study/*"], calls["write"]) == ("4", "4")
    expect(page.locator(".meter").last).to_contain_text(f"{tokens:,} of 60,000")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.locator('[data-step="write"]').press("Enter")
    first, second = page.locator("#attempt-1"), page.locator("#attempt-2")
    first.get_by_text("Model call").click()
    expect(first.locator("details[open]")).to_contain_text("Write a short brief.")
    expect(first.locator("details[open] .reply")).to_contain_text("nearly the cheapest")
    expect(first.locator(".verdict")).to_contain_text("0.40 Say how much dearer it is.")
    expect(second.locator(".verdict")).to_contain_text("0.95")
    expect(second.locator("del")).to_have_text("nearly the cheapest,")
    expect(second.locator("ins").first).to_contain_text("4% dearer")

    page.goto(f"{viewer}runs/{run_id}/step?path=study/1")
    page.get_by_text("Tool lookup").click()
    expect(page.locator("details[open]")).to_contain_text("Alder Freight")
    page.goto(f"{viewer}runs/{run_id}/step?path=choose")
    one, other = (side.bounding_box() for side in page.locator("#answers article").all())
    assert one["y"] == other["y"] and one["x"] < other["x"]


def _column(page, table, number):
    return page.locator(f"table:has-text('{table}') tbody td:nth-child({number})").all_inner_texts()


def test_the_critical_path_follows_dependencies_and_places_in_a_queue(app, viewer, page):
    run = app.run("""
        steps:
          - {id: quick, tool: echo}
          - id: queue
            depends_on: [quick]
            fan_out: {over: [0, 0, 0], max_concurrent: 1, step: {tool: echo}}
          - {id: aside, tool: echo, when: false}
          - {id: last, depends_on: [queue, aside], tool: echo, with: {seconds: 0.3}}
    """)
    page.goto(f"{viewer}runs/{run.id}")
    assert critical(page) == ["quick", "queue", "queue/0", "queue/1", "queue/2", "last"]
    expect(page.locator(".legend .model-time b")).to_have_text("0 ms")
    expect(page.locator(".legend .tool-time b")).to_have_text(re.compile(r"[3-9]\d\d ms|\d s"))


def test_an_approval_is_answered_from_the_inbox_by_keyboard(app, viewer, page):
    page.goto(f"{viewer}inbox")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    run_id = app.start(scenes.PAYMENT, {"note": "Pay **Alder** \u202e0025 euros?"})
    expect(page.locator(".asked")).to_have_text("Pay **Alder** U+202E0025 euros?")
    page.get_by_label("Cents").fill("0")
    page.keyboard.press("Enter")  # It must not approve.
    page.keyboard.press("Tab")
    page.keyboard.type("As agreed")

    other = app.start(scenes.PAYMENT, {"note": "Another"})
    expect(page.locator(".question")).to_have_count(2)
    expect(page.locator(".question .error").first).to_be_empty()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".question .error").first).to_contain_text("cents: 0 is less than")
    page.get_by_label("Cents").first.fill("5200")
    page.get_by_role("button", name="Approve").first.press("Enter")

    call = page.locator(".question", has_text="Allow this call?")
    expect(call).to_contain_text(re.compile("wire.*DE89370400440532013000.*5200", re.DOTALL))
    assert not [effect for effect in app.effects() if "wire" in str(effect)]
    call.get_by_role("button", name="Approve").click()
    expect(call).to_contain_text("Approved by tester")
    press(page, "Reject")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    signed = {"by": "tester", "comment": "As agreed", "value": {"cents": 5200}}
    run = app.wait(run_id)
    assert (run.status, run.step("sign_off").output) == ("complete", signed)
    assert app.wait(other).error.code == "declined"


def test_an_answer_counts_only_for_what_was_shown(app, viewer, page):
    app.script(draft=["Pay 5", "Pay 5000"])
    run = app.run("""
        agents: {writer: {}}
        steps:
          - id: both
            critic: {checks: [says_yes]}
            steps:
              - {id: draft, agent: writer, task: "[[step=draft]]"}
              - {id: ask, approval: {prompt: "${{ steps.draft.output }}"}}
              - {id: end, depends_on: [ask], tool: echo, with: {value: "no"}}
    """)
    page.route(f"{viewer}inbox", lambda r: r.abort() if page.url != "about:blank" else r.fallback())
    page.goto(f"{viewer}inbox")
    app.client.approve(run.id, "both/ask")
    assert app.wait(run.id).step("both/ask").question.prompt == "Pay 5000"
    expect(page.locator(".asked")).to_have_text("Pay 5")
    press(page, "Approve")
    expect(page.locator(".question .error")).to_contain_text("now asks something else")
    assert len(app.events(run, "person.answered")) == 1


def test_a_failed_run_opens_on_its_cause_and_is_resumed_forked_and_verified(app, viewer, page):
    run = app.run(scenes.BROKEN)
    page.goto(f"{viewer}runs/{run.id}")
    top = page.locator("main > section").first
    expect(top.locator("h2")).to_have_text("First cause: items/1")
    expect(top).to_contain_text("this item is bad")

    app.run("steps: [{id: mend, tool: mend}]")
    press(page, "Resume")
    page.get_by_label("Dollars").fill("7.5")
    press(page, "Resume the run")
    expect(status(page)).to_have_text("complete")
    expect(page.locator(".facts")).to_contain_text("of $7.50")
    press(page, "Verify")
    expect(page.locator("#notice")).to_contain_text("Verified: all")

    press(page, "Fork")
    page.get_by_label("From step").select_option("summary")
    press(page, "Start the fork")
    expect(page.locator(".facts")).to_contain_text(f"fork of {run.id}")
    expect(status(page)).to_have_text("complete")
    expect(page.locator('[data-step="items/1"]')).to_contain_text("reused")
    assert critical(page) == ["summary"]

    store = app.client.service().store(run.id)
    store.audit.delete([next(store.audit.query(store.pk, "entry#"))])
    page.goto(f"{viewer}runs/{run.id}")
    press(page, "Verify")
    expect(page.locator("#notice.error")).to_contain_text("NOT verified")


def test_runs_are_cancelled_filtered_and_searched(app, viewer, page):
    app.run("{name: other, steps: [{id: a, tool: echo}]}", id="done")
    app.run(scenes.PAYMENT, {"note": "?"}, id="open")
    page.goto(f"{viewer}runs/open")
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect(status(page)).to_have_text("cancelled")
    expect(page.locator(".question")).to_have_count(0)

    page.goto(viewer)
    ids = page.locator(".runs code")
    expect(ids).to_have_text(["open", "done"])
    page.get_by_label("Search").fill("PAY")
    page.keyboard.press("Enter")
    expect(ids).to_have_text(["open"])
    page.get_by_role("link", name="Complete").click()
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.goto(f"{viewer}?status=complete")
    expect(ids).to_have_text(["done"])


def test_a_folder_is_sent_without_its_hidden_files(app, viewer, page, tmp_path):
    for name in ("inner/a.txt", ".env"):
        (tmp_path / "batch" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "batch" / name).write_text("Dear Sir")
    page.goto(f"{viewer}start?workflow=invoice")
    page.get_by_label("Or a folder").set_input_files(tmp_path / "batch")
    page.get_by_label("Embedded xml").select_option("false")
    press(page, "Start invoice")
    page.wait_for_url("**/runs/*")
    run = app.wait(page.url.rpartition("/")[2])
    given = app.events(run, "run.started")[0]["input"]["value"]
    assert [file["name"] for file in given["files"]] == ["inner/a.txt"]
    assert given["embedded_xml"] is False


def test_work_that_ran_ahead_and_was_discarded_is_shown_as_that(app, viewer, page):
    verdicts = [{"json": {"score": 0}, "sleep": 3}, {"json": {"score": 1}}]
    app.script({"contains": "The rubric:", "replies": verdicts}, a=["First", "Second"])
    run = app.run("""
        agents: {writer: {}}
        steps:
          - {id: a, agent: writer, task: "[[step=a]]", critic: {rubric: [It is good.]}}
          - {id: b, agent: writer, task: "[[step=b]]", depends_on: [a]}
    """)
    page.goto(f"{viewer}runs/{run.id}/step?path=b")
    expect(page.locator(".attempt h2 .badge")).to_have_text(["discarded", "approved"])
    page.goto(f"{viewer}runs/{run.id}")
    assert page.locator("#lane-b .model-time").count() == 1
    assert page.locator("#lane-b .discarded-time").count() == len(app.calls("b")) - 1


def test_steps_that_models_made_are_drawn_in_order_and_each_has_a_page(app, viewer, page):
    def plan(*steps):
        made = [{"id": n, "agent": "worker", "task": "Work.", "depends_on": d} for n, d in steps]
        return [{"json": {"steps": made}}]

    app.script(
        lay_out=plan(("x", []), ("y", ["x"])),
        lead=[*plan(("one", []), ("two", [])), "Both are done."],
        boss=[use("delegate", agent="worker", task="Help."), "Done."],
    )
    run = app.run("""
        agents: {worker: {}, boss: {delegates: [worker]}}
        steps:
          - id: line
            pipeline:
              stages:
                - {id: planned, plan: {task: "[[step=lay_out]]", agents: [worker]}}
                - {id: led, supervisor: {task: "[[step=lead]]", workers: [worker]}}
          - {id: boss, agent: boss, task: "[[step=boss]]"}
    """)
    assert run.status == "complete"
    page.goto(f"{viewer}runs/{run.id}")
    left = {s.id: page.locator(f'[data-step="{s.id}"]').bounding_box()["x"] for s in run.steps}
    chain = ["line/planned:planner", "line/planned/x", "line/planned/y", "line/led", "line/led/one"]
    assert all(left[earlier] < left[later] for earlier, later in pairwise(chain))
    assert left["line/led/one"] == left["line/led/two"]
    for step in run.steps:
        assert page.request.get(f"{viewer}runs/{run.id}/step?path={step.id}").ok


def test_recalled_memory_is_shown_with_its_step(app, viewer, page):
    app.client.service().memory.add(["Alder Freight pays within 30 days."])
    run = app.run("""
        agents: {clerk: {memory: true}}
        steps: [{id: ask, agent: clerk, task: When does Alder Freight pay?}]
    """)
    page.goto(f"{viewer}runs/{run.id}/step?path=ask")
    expect(page.locator("details[open]", has_text="Recalled")).to_contain_text("within 30 days")
