"""The built-in workflow on the local stack. The model is scripted; the sandbox is real."""

import json
from pathlib import Path

import pytest

from emaos_workflows.markdown import fenced
from tests.support.harness import use

from .files import advisory, as_files, write

SAMPLES = Path(__file__).parents[2] / "samples"
SAMPLE = {"files": SAMPLES / "repository", "advisories": SAMPLES / "advisories"}
QUERY = "rows = book.execute(f\"SELECT email FROM contacts WHERE name = '{name}'\")"
BOUND = 'rows = book.execute("SELECT email FROM contacts WHERE name = ?", (name,))'
FIND = "def find(book, name):\n    %s\n    return [email for (email,) in rows]"


def says(words, *replies):
    return {"contains": words, "replies": list(replies)}


def answer(**value):
    return use("answer", **value)


def found(**fields):
    claim = {"file": "contacts/book.py", "line": 1, "quote": QUERY, "cwe": 89, "certain": True}
    return answer(
        verdict="Unsafe.",
        findings=[{"title": "SQL injection", "explanation": "Why.", **claim, **fields}],
    )


def plan(*agents):
    return answer(steps=[{"id": agent, "agent": agent, "task": "Look."} for agent in agents])


def review(app, files, input=None):
    return app.wait(app.client.start("code-review", input, files=files))


def test_the_sample_is_reviewed_patched_and_tested(app):
    app.script(
        says("Each line stands alone", answer(unsafe=[2, 5, 8])),
        says(
            "You are a security reviewer",
            use("review_search", text="FIND("),
            use("review_read", path="../outside"),
            found(severity="critical", quote="made_up(code)"),
            found(severity="critical"),
        ),
        says("You are a code analyst", found(severity="low")),
        says("You evaluate tests", answer(verdict="Sound.", findings=[])),
        says(
            "independent answers",
            answer(answer={"reason": "Real.", "severity": "high"}, agreement="LOW", divergences=[]),
        ),
        says("does harm", answer(reason="Yes.", severity="critical")),
        says("makes it harmless", answer(reason="No.", severity="none")),
        says("You fix one fault", fenced(FIND % "rows = ("), fenced(FIND % BOUND)),
    )
    run = review(app, SAMPLE)

    assert run.status == "complete", run.missing
    code, pin, test = run.output["findings"]
    assert (test["file"], test["line"], test["severity"]) == ("tests/test_book.py", 10, "low")
    assert (code["file"], code["line"], code["evidence"]) == ("contacts/book.py", 19, QUERY)
    assert (code["severity"], code["cwe"]) == ("high", "CWE-89") and "Real." in code["debate"]
    assert code["found_by"] == ["ruff", "analyst", "security"]
    assert (pin["package"], pin["version"], pin["advisory"]) == ("idna", "3.6", "CVE-2024-3651")
    upgrade, fix = run.output["patches"]
    assert "+idna==3.7" in upgrade["diff"] and BOUND in fix["diff"]
    for tests in (upgrade["tests"], fix["tests"]):
        assert tests["result"] == "passed", tests
        assert "2 passed" in tests["before"]["output"] and "2 passed" in tests["after"]["output"]
    assert "README.md" in [gap["file"] for gap in run.output["not_examined"]]
    sarif = json.loads(app.client.download(run.output["sarif"]))
    assert [result["ruleId"] for result in sarif["runs"][0]["results"]] == [
        "CWE-89",
        pin["advisory"],
        "no-assertion",
    ]

    calls = {event.get("tool"): json.dumps(event) for event in app.events(run, "tool.called")}
    assert "tests/test_book.py:11: find(" in calls["review_search"]
    assert "has no file '../outside'" in calls["review_read"]
    prompts = [json.dumps(event["prompt"]) for event in app.events(run, "model.called")]
    assert any("book.py line 19: SQL injection" in prompt and "19|" in prompt for prompt in prompts)


def test_a_pull_request_is_reviewed_by_its_changes(app, tmp_path):
    old = {"old.py": "def a(x):\n    eval(x)\n", "long.py": "a = 1\n"}
    workflow = (
        "on: issues\njobs:\n  a:\n    steps:\n      - run: echo ${{ github.event.issue.title }}\n"
    )
    new = {**old, "long.py": "a = 1\n" * 400, ".github/workflows/a.yml": workflow, ".env": "A=1"}
    app.script(
        says("You lead a code review", plan("security")),
        says("lines 2-400 are new", answer(verdict="Sound.", findings=[])),
        says("Each line stands alone", answer(unsafe=[])),
    )
    files = {"files": write(tmp_path / "new", new), "base": write(tmp_path / "old", old)}
    run = review(app, files, {"max_fixes": 0})

    assert run.status == "complete", run.missing
    assert [(f["file"], f["line"]) for f in run.output["findings"]] == [
        (".github/workflows/a.yml", 5)
    ]
    texts = [call["text"] for call in app.calls()]
    assert any("Look." in text and "400|" in text for text in texts)
    assert not any("eval(x)" in text or "A=1" in text for text in texts)


def test_a_model_that_fails_the_control_reads_without_tools_and_is_not_debated(app):
    app.script(
        says("Each line stands alone", answer(unsafe=[1, 3, 4])),
        says(
            "Review this",
            found(quote="book = sqlite3.connect", title="A race", cwe=None, severity="high"),
        ),
    )
    run = review(app, SAMPLE, {"max_fixes": 0, "test_command": "true"})

    assert run.status == "complete", run.missing
    assert [finding["line"] for finding in run.output["findings"]] == [19, 1, 10]
    [claim] = run.output["unconfirmed"]
    assert (claim["line"], claim["found_by"]) == (7, ["analyst", "security", "tester"])
    assert len(app.calls()) == 4 and "review_search" not in json.dumps(
        app.events(run, "model.called")
    )


def test_no_model_is_called_without_slices(app):
    run = review(app, SAMPLE, {"max_slices": 0, "test_command": "true"})
    assert run.output["findings"][0]["cwe"] == "CWE-89" and not app.calls(), run.missing


def test_a_review_outlives_its_supervisor_and_marks_a_patch_that_breaks_tests(app, tmp_path):
    files = {
        "limit.sh": "echo unchecked_input\n\n" + "#\n" * 600,
        "test.sh": "sh limit.sh | grep unchecked\n",
    }
    folder = write(tmp_path / "repository", files)
    app.script(
        says("You lead a code review", plan("nobody")),
        says("You fix one fault", fenced("rm test.sh")),
        says("Review this", found(file="limit.sh", quote="echo unchecked_input", severity="high")),
    )
    run = review(app, [folder], {"test_command": "sh test.sh"})

    assert (run.status, run.step("slices/0/team").status) == ("complete", "failed")
    [patch] = run.output["patches"]
    tests = patch["tests"]
    assert (tests["before"]["result"], tests["result"]) == ("passed", "failed")
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


@pytest.mark.parametrize("trouble", ["model_error", "budget_exceeded"])
def test_what_code_finds_is_reported_when_every_model_step_fails(
    app, tmp_path, monkeypatch, trouble
):
    monkeypatch.setenv("EMAOS_SANDBOX", "none")
    app.script({"replies": [{"error": "AccessDeniedException"}]})
    workflow = app.client.project.workflows["code-review"].read_text()
    if trouble == "budget_exceeded":
        workflow = workflow.replace("usd: 5,", "usd: 0,")
    record = write(tmp_path / "osv", as_files(advisory("A-1", "idna", "introduced 0", "fixed 3.7")))
    run = app.run(workflow, files={**SAMPLE, "advisories": record / "A-1.json"})

    assert run.status == "partial" and any(trouble in note for note in run.missing)
    assert [f["advisory"] or f["rule"] for f in run.output["findings"]] == [
        "S608",
        "A-1",
        "no-assertion",
    ]
    failures = [gap["file"] for gap in run.output["not_examined"] if gap["is_failure"]]
    assert failures == ["contacts/book.py", "tests/test_book.py"]
    assert "This review is incomplete" in run.output["report"]
    [patch] = run.output["patches"]
    assert patch["tests"]["result"] == "untested" and "no sandbox" in patch["tests"]["reason"]
