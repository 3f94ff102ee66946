"""Reviewing a result's documents."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from emaos.base.errors import Conflict, NotFound, UserError
from emaos.service import corrections
from tests.invoice.cases import CLERK

from .scenes import INVOICES


def test_an_invoice_is_started_corrected_logged_and_remembered(app, viewer, page):
    app.script(CLERK)
    page.goto(f"{viewer}start?workflow=invoice")
    page.get_by_label("Choose files").set_input_files(INVOICES[:2])
    page.get_by_label("Confirmed ibans").fill("DE12")
    page.get_by_role("button", name="Start invoice").click()
    expect(page.locator("form .error")).to_contain_text("not valid JSON")
    page.get_by_label("Confirmed ibans").clear()
    page.get_by_role("button", name="Start invoice").click()
    page.get_by_role("link", name="Review 1 document").click()
    page.wait_for_load_state()

    expect(page.locator(".flags")).to_contain_text("do not make the total")
    total = page.get_by_label("Total")
    expect(total).to_have_value("260.00")
    total.fill("240,00")
    expect(page.locator(".lit")).to_contain_text("£260.00")
    total.press("Enter")
    expect(page.locator("form .error")).to_contain_text("is not an amount such as 1234.50")
    total.fill("240.00")
    page.get_by_label("Comment").fill("Their template adds it up wrongly.")
    page.get_by_role("button", name="Save the correction").click()
    expect(page.get_by_text("Nothing is left to check")).to_be_visible()
    expect(page.locator(".was")).to_have_text("was 260.00")

    page.get_by_role("link", name="invoice.pdf").click()
    picture = page.get_by_alt_text("Page 1 of invoice.pdf")
    expect(picture).to_have_js_property("naturalHeight", 1800)
    expect(page.locator(".source")).to_have_count(0)  # All of its evidence is on the page.
    total.focus()
    amount = Image.open(io.BytesIO(page.locator(".lit").last.screenshot())).convert("L")
    assert amount.getextrema()[0] < 100, "the mark lies on printed text"
    total.press("Enter")
    expect(page.locator("#notice")).to_have_text("Accepted invoice.pdf.")

    [run] = app.client.list()
    log = app.client.export(run.id)
    corrected, accepted = (line for line in log if line["type"].startswith("person."))
    assert (corrected["type"], accepted["type"]) == ("person.corrected", "person.accepted")
    assert corrected["changes"]["value"] == {"total": {"from": "260.00", "to": "240.00"}}
    assert (corrected["by"], corrected["document"]["name"]) == ("tester", "wrong-total.txt")
    assert app.client.verify(run.id).entries == accepted["seq"]
    [lesson] = app.client.service().memory.list(kind="episodic")
    assert all(words in lesson.text for words in ("Pennant Signs", '"240.00"', "Their template"))
    assert [file.name for file in app.client.show(run.id).artifacts] == [
        "ledger.csv",
        "ledger.xlsx",
    ]


def test_any_workflow_can_ask_for_a_review(app, viewer, page, tmp_path):
    Image.new("RGB", (300, 200), "teal").save(tmp_path / "dent.png")
    (tmp_path / "torn.pdf").write_bytes(b"%PDF-1.7 and no more")
    run = app.run(
        """
        steps: [{id: look, tool: echo}]
        result:
          review:
            schema: {properties: {dents: {type: integer}}}
            items:
              - document: ${{ input.files[0] }}
                fields: {dents: 2, plate: "007", parts: [door], is_new: true}
                flags: [The photo is dark.]
              - {document: "${{ input.files[1] }}", fields: {dents: null}, flags: [Unread]}
        """,
        files=[tmp_path / "dent.png", tmp_path / "torn.pdf"],
    )
    page.goto(f"{viewer}runs/{run.id}/review")
    expect(page.locator(".sheet img")).to_have_js_property("naturalWidth", 300)
    page.get_by_label("Dents").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The PDF is damaged or locked.")).to_be_visible()
    [entry] = app.events(run, "person.corrected")
    fields = {"dents": 3, "plate": "007", "parts": ["door"], "is_new": True}
    assert entry["fields"]["value"] == fields

    service = app.client.service()
    with pytest.raises(Conflict, match="no longer holds"):
        corrections.decide(service, run.id, "another key", {})
    with pytest.raises(UserError, match="no field 'colour'"):
        corrections.decide(service, run.id, entry["item"], {"colour": "red"})
    with pytest.raises(UserError, match="dents: 'many' is not of type 'integer'"):
        corrections.decide(service, run.id, entry["item"], {"dents": "many"})


def test_a_malformed_request_says_where(app, viewer, page):
    run = app.run("{steps: [{id: a, tool: echo}], result: {review: {items: [{fields: {}}]}}}")
    page.goto(f"{viewer}runs/{run.id}")
    expect(page.locator("#result .error")).to_contain_text("review.items.0.document")
    with pytest.raises(NotFound):
        corrections.review_of(app.client.service(), run.id)
