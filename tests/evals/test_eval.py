import json

import pytest

from emaos import UserError
from emaos.evals import Suite, evaluate
from emaos.evals.report import Score, compare, mcnemar, wilson
from emaos.evals.runner import differences
from emaos.evals.subjects import subject
from emaos.evals.suite import Variant, suites_in
from emaos.project import Project
from tests.support.harness import use

WORKFLOW = """
    name: sums
    input: {type: object, required: [question]}
    agents:
      solver:
        instructions: Add up.
        output: {type: object, properties: {sum: {type: integer}}}
    steps:
      - {id: solve, agent: solver, task: "${{ input.question }}"}
"""
SUMS = [{"id": f"{n}+{n}", "task": f"What is {n}+{n}?", "expect": {"sum": 2 * n}} for n in (1, 2)]


def suite(app, **fields):
    app.write(WORKFLOW, "sums")
    return app.write({"workflow": "sums.yaml", "agent": "solver", "cases": SUMS, **fields}, "suite")


def evaluated(app, id=None, **fields):
    return evaluate(app.client, Suite.load(suite(app, **fields), app.client.project), id=id)


def says(words, total, **rule):
    return {"contains": words, "replies": [use("answer", sum=total)], **rule}


def verdicts(report):
    return [[outcome.verdict for outcome in score.outcomes] for score in report.scores]


def test_two_models_are_compared_and_a_regression_fails_the_command(app):
    smart = app.client.project.settings.resolve("smart").id
    app.script(says("2+2", 5, model=smart), says("1+1", 2), says("2+2", 4))
    done = app.cli("eval", suite(app), "--model", "fast", "--model", "smart", "--json")

    assert done.returncode == 1, done.stderr
    assert "sum is 5, not 4" in done.stderr and "'smart' is worse than 'fast'" in done.stderr
    report = json.loads(done.stdout)
    fast, worse = report["scores"]
    assert (fast["accuracy"], worse["accuracy"], worse["models"]) == (1, 0.5, [smart])
    assert 0 < fast["per_case"]["usd"] < worse["per_case"]["usd"]
    assert 2 * sum(score["per_case"]["tokens"] for score in (fast, worse)) == app.billed_tokens()
    assert report["comparisons"][0]["lost"] == ["2+2"]
    assert fast["tenant"] != worse["tenant"] and not app.client.list()


def test_a_prompt_is_held_against_a_saved_result(app, tmp_path):
    app.script(says("Guess.", 2), says("1+1", 2), says("2+2", 4))
    first = evaluated(app)
    (saved := tmp_path / "saved.json").write_text(first.model_dump_json())
    (prompt := tmp_path / "prompt.txt").write_text("Guess.")

    worse = app.cli("eval", suite(app), "--baseline", saved, "--prompt", prompt)
    assert worse.returncode == 1 and "9% to 91%" in worse.stdout and "1 lost" in worse.stdout


def test_a_loss_within_the_tolerance_or_of_a_changed_case_is_no_regression():
    def score(*cases):
        spend = {"run_id": "", "calls": 0, "tokens": 0, "usd": 0, "seconds": 0}
        outcomes = [{"case": "1", "fingerprint": f, "verdict": v, **spend} for f, v in cases]
        return Score(variant="", tenant="", models=[], outcomes=outcomes)

    before = score(("a", "passed"), ("b", "passed"))
    after = score(("a", "passed"), ("b", "failed"))
    assert [compare(after, before, t).regression for t in (0, 0.49, 0.5)] == [True, True, False]
    assert not compare(score(("a", "passed"), ("c", "failed")), before, 0).regression


def test_a_whole_workflow_is_scored_and_held_to_a_least_accuracy(app):
    app.script(says("What", 2))
    cases = [{"input": {"question": c["task"]}, "expect": c["expect"]} for c in SUMS]
    report = evaluated(app, agent=None, cases=cases, min_accuracy=0.6)
    assert verdicts(report) == [["passed", "failed"]]
    assert report.failures == ["'as written' is below min_accuracy, 60%"]


def test_a_function_and_a_rubric_score_answers(app):
    def judged(words, score):
        return {"contains": words, "replies": [use("answer", score=score, feedback="Judged.")]}

    app.script(judged("Be kind", 0.9), judged("Be brief", 0.1), says("What", 2))
    cases = [
        {"task": "What?", "checks": "matches_reference", "reference": {"sum": 2}},
        {"task": "What?", "checks": "matches_reference", "reference": {"sum": 3}},
        {"task": "What?", "rubric": "Be kind."},
        {"task": "What?", "rubric": "Be brief."},
    ]
    report = evaluated(app, cases=cases)
    assert verdicts(report) == [["passed", "failed", "passed", "failed"]]
    outcomes = report.scores[0].outcomes
    assert "not the reference" in outcomes[1].problems[0] and "Judged." in outcomes[3].problems[0]
    assert outcomes[2].calls == 1 and outcomes[2].scoring_usd > 0


def test_an_outage_is_no_wrong_answer_and_carrying_on_pays_only_for_what_is_left(app):
    app.script(says("1+1", 2), {"replies": [{"error": "AccessDeniedException"}]})
    first = evaluated(app)
    assert verdicts(first) == [["passed", "unscored"]] and not first.is_whole

    app.standin.reset()
    app.script(says("2+2", 4))
    assert verdicts(evaluated(app, first.id)) == [["passed", "passed"]]
    assert len(app.calls()) == 1


def test_a_shipped_suite_gives_its_agent_the_files(app):
    claim = {"file": "orders.py", "line": 3, "quote": "return db.execute(", "cwe": 89}
    claim |= {"title": "", "explanation": "", "severity": "high", "certain": True}
    app.script(
        {"contains": "FROM orders", "replies": [use("answer", findings=[claim])]},
        {"replies": [use("answer", findings=[])]},
    )
    report = evaluate(app.client, Suite.load("code-review-security", app.client.project))
    assert verdicts(report) == [["passed", "failed", "failed", "passed"]]


def test_every_built_in_agent_has_a_suite():
    project = Project(None)
    suites = [Suite.load(name, project) for name in suites_in(project)]
    agents = {
        (name, agent)
        for name in project.workflows
        for agent in project.compile(name).workflows[name].agents
        if not agent.endswith("-at-once")  # It has the instructions of the one it is named after.
    }
    assert {(loaded.workflow, loaded.agent) for loaded in suites} == agents
    for loaded in suites:
        assert subject(project, loaded, Variant(), True).workflows[loaded.workflow].steps


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"agent": "solvr"}, "did you mean 'solver'"),
        ({"cases": []}, "it has 0 cases"),
        ({"cases": [{"task": "x"}]}, "nothing scores case '1'"),
        ({"cases": SUMS * 2}, "2 cases have the id"),
        ({"cases": [{"task": "x", "expect": {"a b": 1}}]}, "not a JMESPath expression"),
        ({"cases": [{"task": "x", "checks": "absent"}]}, "check 'absent' is not defined"),
        ({"cases": [{"task": "x", "rubric": "y", "files": "absent"}]}, "no such file"),
        ({"cases": "lines.jsonl"}, "lines.jsonl:3: tsak"),
        ({"agent": None, "cases": [{"expect": {"@": 1}}]}, "case '1': .*question"),
        ({"variants": {"a": {}, "b": {"model": "unpriced"}}}, "no known price"),
    ],
)
def test_a_mistake_in_a_suite_is_named_before_anything_is_spent(app, fields, message):
    (app.folder / "lines.jsonl").write_text('\ufeff{"task": "x"}\r\n\r\n{"tsak": "x"}\r\n')
    with pytest.raises(UserError, match=message):
        evaluated(app, **fields)
    assert not app.calls()


def test_fields_are_compared_exactly():
    output = {"a": {"b": [1, 2]}, "text": " yes\n", "flag": True, "number": "4"}
    assert not differences({"a.b[1]": 2.0, "text": "yes", "length(a.b)": 2}, output)
    assert len(differences({"flag": 1, "number": 4, "text": "Yes", "length(c)": 0}, output)) == 4


def test_the_statistics_match_worked_values():
    assert wilson(81, 263) == (0.2553, 0.3662)
    assert wilson(0, 20) == (0, 0.1611)
    assert [mcnemar(0, 0), mcnemar(0, 6), mcnemar(8, 2)] == [1, 2 / 64, 112 / 1024]
