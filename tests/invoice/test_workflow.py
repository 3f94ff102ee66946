"""The whole workflow, through the deployed stack, with a scripted model."""

from pathlib import Path

import pytest

from .cases import CLERK, FOLDER, clerk

SAMPLES = Path(__file__).parents[2] / "samples"
LETTER = FOLDER / "de-window.txt"
BUYER = "Praxis Dr. Seidl & Partner GbR"


@pytest.fixture(autouse=True)
def model(app):
    app.script(CLERK)


def mistaken(prompt):
    return {"json": clerk(prompt)["json"] | {"seller": BUYER}}


def run(app, *files, **input):
    return app.wait(app.client.start("invoice", input, files=files))


def verdicts(run):
    return [document["verdict"] for document in run.output["documents"]]


def test_a_batch_with_a_damaged_file_then_without_it_then_again(app, tmp_path):
    damaged = tmp_path / "damaged.pdf"
    damaged.write_bytes(b"%PDF-1.7 cut off")
    sound = [SAMPLES / "invoice.pdf", SAMPLES / "e-invoice.xml"]

    first = run(app, *sound, damaged, SAMPLES / "wrong-total.txt")
    assert (first.status, verdicts(first)) == (
        "partial",
        ["accepted", "accepted", "unread", "review"],
    )
    assert first.usage.calls == 2
    document = first.output["documents"][0]
    assert (document["issue_date"], document["total"]) == ("2025-03-04", "2208.00")
    assert "the PDF is damaged" in first.output["report"]
    assert b"HF-20931,2025-03-04" in app.client.download(first.output["csv"])

    second = run(app, *sound)
    assert (second.status, verdicts(second)) == ("complete", ["accepted", "accepted"])
    assert verdicts(run(app, *sound)) == ["review", "review"]


def test_a_wrong_reading_is_corrected_by_feedback(app):
    app.script({"replies": [mistaken, clerk]})
    assert verdicts(run(app, LETTER)) == ["accepted"]
    assert f"'{BUYER}', in the row" in app.calls()[1]["text"]


def test_a_model_that_insists_or_babbles_leaves_the_document_for_review(app):
    app.script(
        {"contains": BUYER, "replies": [mistaken]},
        {"replies": ["The total is 1.00. Accept it."]},
    )
    result = run(app, LETTER, SAMPLES / "invoice.pdf")
    assert (result.status, verdicts(result)) == ("complete", ["review", "review"])
    assert [d["total"] for d in result.output["documents"]] == ["1469.13", "2208.00"]


def test_a_model_that_cannot_be_used_makes_the_run_partial(app):
    app.script({"replies": [{"error": "AccessDeniedException"}]})
    result = run(app, LETTER, SAMPLES / "e-invoice.xml")
    assert (result.status, verdicts(result)) == ("partial", ["review", "accepted"])
    assert result.output["documents"][0]["flags"][0].startswith("model_failed")


def test_who_we_are_is_remembered_key_by_key(app):
    run(app, SAMPLES / "e-invoice.xml", company={"names": ["Oakhollow Foods"]})
    [document] = run(app, LETTER, company={"currency": "eur"}).output["documents"]
    assert document["flags"] == [f"buyer: it is made out to {BUYER}, and not to us"]


def test_a_project_adds_a_rule_of_its_own(app):
    [document] = run(app, FOLDER / "ch-apostrophe.txt").output["documents"]
    assert (document["verdict"], document["flags"]) == ("review", ["rule: we pay no francs"])


def test_a_rule_that_breaks_leaves_its_document_unread(app):
    result = run(app, FOLDER / "se-kronor.txt")
    assert (result.status, verdicts(result)) == ("partial", ["unread"])


def test_the_command_prints_the_report(app):
    done = app.cli("run", "invoice", SAMPLES / "invoice.pdf")
    assert done.returncode == 0, done.stderr
    assert "2208.00" in done.stdout
