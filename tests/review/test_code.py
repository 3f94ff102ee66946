import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emaos import ToolError
from emaos_workflows.code_review import (
    analysis,
    evidence,
    findings,
    patches,
    report,
    slicing,
    trials,
)
from emaos_workflows.code_review.control import trust
from emaos_workflows.code_review.records import Audit, Finding, Patch, Reading, Review, TrialResult
from emaos_workflows.markdown import fenced

from .files import changes, repository

CODE = "def find(db, name):\r\n    if name:\r\n        return db.run(f'{name}')\r\n    return 0\r\n"


def claim(**fields):
    usual = {"file": "a.py", "line": 3, "quote": "db.run(f'{name}')", "severity": "high"}
    return {"title": "Injection", "explanation": "Why.", **usual, **fields}


TRUSTED, NOISY = trust([2, 5, 8]), trust([1, 4, 5, 6])


def gathered(code=CODE, trusted=TRUSTED, base=None, name="a.py", **claims):
    both = changes({name: code}, base and {name: base})
    survey = slicing.survey(both, 1000, 9)
    survey.analysis = analysis.analyse_changes(both, survey.files)
    readings = [Reading(agent=name, output={"findings": made}) for name, made in claims.items()]
    return findings.gather(both, survey, [readings], trusted)


@given(st.lists(st.lists(st.integers(0, 300), max_size=60), max_size=5))
def test_every_line_is_in_exactly_one_slice_that_fits(lengths):
    texts = ("".join(f"def {'x' * n}\n" if n % 7 else "\f\n" for n in file) for file in lengths)
    both = changes({f"f{number}.py": text for number, text in enumerate(texts)})
    files, slices = both.repository, slicing.survey(both, 1000, 1000).slices
    spans = [span for slice in slices for span in slice.spans]
    assert [(span.file, n) for span in spans for n in range(span.first, span.last + 1)] == [
        (f"f{number}.py", n + 1) for number, file in enumerate(lengths) for n in range(len(file))
    ]
    for slice in slices:
        assert sum(len(files.numbered(s.file, s.first, s.last)) for s in slice.spans) <= 1000


def test_what_is_left_out_is_named():
    files = {"tests/test_a.py": "x", "a.py": "x", "b.png": b"\0", "c.min.js": "x", "LICENSE": "x"}
    survey = slicing.survey(changes(files), 1000, 1)
    assert [span.file for span in survey.slices[0].spans] == ["a.py"]
    assert {gap.file: gap.is_failure for gap in survey.gaps} == {
        "b.png": False,
        "c.min.js": False,
        "LICENSE": False,
        "tests/test_a.py": True,
    }


@pytest.mark.parametrize("path", ["../a.py", "/a.py", "b/../a.py", ""])
def test_only_the_repository_can_be_read(path):
    with pytest.raises(ToolError, match="has no file"):
        repository({"a.py": "x"}).numbered(path, 1, 1)


@pytest.mark.parametrize(
    ("quote", "lines"),
    [
        ("return  db.run( f'{name}' )", range(2, 3)),
        ("2|     if name:\n3|  return db.run(f'{name}')", range(1, 3)),
        ("return 0", range(3, 4)),
        ("name", None),
        ("  ", None),
        ("return db.run(name)", None),
    ],
)
def test_a_quote_must_stand_in_the_file(quote, lines):
    assert evidence.locate(CODE.splitlines(), quote, 1) == lines


def test_a_finding_has_the_files_own_line_and_an_invented_one_is_dismissed():
    invented = [claim(quote="os.system(name)"), claim(file="b.py")]
    review = gathered(security=[claim(line=40, cwe=89), *invented], analyst=[claim()])
    [finding] = review.findings
    assert (finding.line, finding.evidence) == (3, "return db.run(f'{name}')")
    assert (finding.cwe, finding.found_by) == ("CWE-89", ["analyst", "security"])
    assert len(review.dismissed) == 2
    assert not review.cases and not review.gaps


@pytest.mark.parametrize(
    ("analyst", "security", "is_debated"),
    [
        ([claim(severity="low")], [claim()], True),
        ([], [claim(certain=False)], True),
        ([claim(severity="critical")], [claim(certain=False)], False),
        ([claim(severity="low")], [claim(severity="medium", certain=False)], False),
    ],
)
def test_only_a_contested_serious_finding_is_debated(analyst, security, is_debated):
    assert bool(gathered(analyst=analyst, security=security).cases) == is_debated


def test_a_debate_can_dismiss_a_finding_but_a_failed_one_cannot():
    review, files = (
        gathered(analyst=[], security=[claim(certain=False)]),
        repository({"a.py": CODE}),
    )
    ruling = {"answer": {"severity": "none", "reason": "It is constant."}, "agreement": "HIGH"}
    dismissed, unfinished = (findings.rule(files, review, [r], TRUSTED, 10) for r in (ruling, None))
    assert not dismissed.findings and "It is constant." in dismissed.dismissed[0].reason
    assert unfinished.findings == review.findings and unfinished.gaps[0].is_failure


SAFE = 'db.execute("SELECT a FROM b WHERE c = ?", [name])'
UNSAFE = 'db.execute(f"SELECT a FROM b WHERE c = {name}")'
QUERIES = f"def find(db, name):\n    {SAFE}\n\n\n\n\n\n    {UNSAFE}\n    return db.close()\n"


def test_an_injection_in_a_safe_query_is_dismissed_and_the_true_one_is_not():
    review = gathered(QUERIES, analyst=[], security=[claim(quote=SAFE, cwe=89)])
    assert [(f.line, f.found_by, f.contested) for f in review.findings] == [(8, ["ruff"], True)]
    assert [dismissed.line for dismissed in review.dismissed] == [2]


def test_a_reviewer_confirms_and_explains_an_analysers_finding():
    review = gathered(
        QUERIES, analyst=[], security=[claim(quote=UNSAFE, cwe=20, severity="critical")]
    )
    [finding] = review.findings
    assert (finding.cwe, finding.severity, finding.explanation) == ("CWE-89", "critical", "Why.")
    assert finding.found_by == ["ruff", "security"] and not review.cases


def test_a_model_that_raises_false_alarms_can_neither_accuse_nor_acquit():
    claims = [claim(quote="return db.close()", title="A race"), claim(quote=UNSAFE, severity="low")]
    review = gathered(QUERIES, NOISY, analyst=claims, security=[])
    assert [(f.line, f.severity) for f in review.findings] == [(8, "high")] and not review.cases
    assert [finding.title for finding in review.unconfirmed] == ["A race"]
    assert not gathered(QUERIES, trust([2]), analyst=[], security=[]).cases


def test_a_flagged_line_can_be_confirmed_by_its_number_and_title():
    named = [claim(quote="line 8", line=8, title=title) for title in ("SQL Injection", "A race")]
    review = gathered(QUERIES, NOISY, analyst=[], security=named)
    assert review.findings[0].found_by == ["ruff", "security"]
    assert [dismissed.title for dismissed in review.dismissed] == ["A race"]


def test_its_claim_stands_where_the_line_bears_it_out():
    lines = [
        "db.query(`SELECT a FROM b WHERE c = ${name}`)",
        'db.query("SELECT a FROM b WHERE c = $1", [name])',
    ]
    claims = [claim(file="a.js", quote=line) for line in lines]
    review = gathered("\n".join(lines), NOISY, name="a.js", analyst=[], security=claims)
    assert [f.line for f in review.findings + review.unconfirmed] == [1, 2] and review.unconfirmed
    assert not findings.rule(repository({"a.js": "\n".join(lines)}), review, [], NOISY, 10).cases


def test_a_change_is_read_with_its_surroundings_and_what_it_removed():
    lines = [f"line_{number} = 0\n" for number in range(1, 101)]
    before = "".join([*lines[:49], "check(user)\n", *lines[49:]])
    both = changes({"a.py": "".join(lines), "b.py": "same"}, {"a.py": before, "b.py": "same"})
    [slice] = slicing.survey(both, 8000, 9).slices
    assert [(span.file, span.first, span.last) for span in slice.spans] == [("a.py", 35, 64)]
    assert "before line 50, and is removed:\ncheck(user)" in slicing.text(both, slice)

    claims = [claim(quote=f"line_{number} = 0", title="No check") for number in (40, 50)]
    review = gathered("".join(lines), base=before, analyst=claims, security=[])
    assert [f.line for f in review.findings] == [50] and review.dismissed[0].line == 40


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        (UNSAFE.replace("{name}", "{name.strip()}"), "the fault is still there. Keep each value"),
        (SAFE.replace("[name]", "[clean(name)]"), "a new fault: An undefined name"),
    ],
)
def test_the_analysers_check_a_fix(new, problem):
    [finding] = gathered(QUERIES).findings
    files = repository({"a.py": QUERIES})
    assert problem in patches.from_fix(files, finding, fenced(f"{new}\nreturn db.close()"))
    assert patches.from_fix(files, finding, fenced(f"{SAFE}\nreturn db.close()")).edits


def fixed(answer):
    [finding] = gathered(security=[claim()]).findings
    files = repository({"a.py": CODE})
    patch = patches.from_fix(files, finding, answer)
    return patch if isinstance(patch, str) else files.edited("a.py", patch.edits).decode()


MENDED = CODE.replace("return db.run(f'{name}')", "n = name\r\n        return db.run(n)")


@pytest.mark.parametrize("indent", ["", "    "])
def test_a_fix_takes_the_files_indentation_and_line_ends(indent):
    code = textwrap.indent(MENDED.replace("\r", ""), indent)
    assert fixed(f"Here:\n```python\n{code}\n```\nOr:\n```\npass\n```") == MENDED


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (MENDED, "in a code block"),
        (fenced(CODE), "changes nothing"),
        (fenced("def find(db): pass"), "also those that stay"),
        (fenced(MENDED.replace("run(n)", "run(")), "not valid Python"),
    ],
)
def test_a_bad_fix_gets_its_reason(answer, problem):
    assert problem in fixed(answer)


def test_tests_that_ran_without_the_new_version_prove_nothing():
    patch = Patch(title="", findings=[], edits=[], ecosystem="PyPI", package="My_Lib")
    passed = TrialResult(result="passed")
    without = TrialResult(result="passed", not_installed=["my-lib[a]==2"])
    results = [trials.verdict(patch, passed, after)["result"] for after in (passed, without, None)]
    assert results == ["passed", "untested", "untested"]
    hampered = TrialResult(result="failed", not_installed=["other==1"])
    assert trials.verdict(patch, hampered, hampered)["result"] == "untested"
    assert trials.verdict(patch, passed, hampered)["result"] == "failed"


def test_text_from_the_repository_stays_text_in_the_reports():
    from markdown_it import MarkdownIt

    text = "![x](http://example.com/a) <img src=x>\n```\n# Forged {0}"
    parts = dict.fromkeys(["file", "title", "explanation", "evidence"], text)
    finding = Finding(**parts, line=1, severity="low", found_by=["analyst"])
    page = MarkdownIt().render(report.markdown([finding], [], [], Audit(), Review()))
    assert "<img" not in page and page.count("<h1>") == 1
    [result] = report.sarif([finding], [])["runs"][0]["results"]
    assert result["message"]["text"].startswith(r"!\[x\]") and "{{0}}" in result["message"]["text"]
    assert " " not in result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
