"""What code finds by itself, and what it can rule out."""

import textwrap

import pytest

from emaos_workflows.code_review.analysis import analyse, analyse_changes, is_refuted

from .files import changes

HEAD = (
    "import os, shlex, subprocess\n"
    "from settings import SCHEMA, current\n"
    "TABLE = 'orders'\n"
    "ORDERS = {'new': 'id DESC', 'old': 'id'}\n"
    "def work(db, x):\n"
)


def serious(body):
    analysed = analyse({"a.py": HEAD + textwrap.indent(body, "    ")})
    return [f.cwe for f in analysed.findings if f.severity == "high"], len(analysed.dismissed)


@pytest.mark.parametrize(
    "body",
    [
        'db.execute(f"SELECT a FROM {TABLE} WHERE b = {x}")',
        'db.execute("SELECT a FROM b WHERE c = %s" % x)  # noqa: S608',
        'db.execute("SELECT a FROM b WHERE c = {}".format(x))',
        'db.execute(f"SELECT a FROM {current}")',
        'query = f"SELECT a FROM {TABLE} WHERE b = "\nquery += x\ndb.execute(query)',
        'TABLE = x\ndb.execute(f"SELECT a FROM {TABLE}")',
        'parts = ["1"]\nparts.append(x)\ndb.execute("SELECT a FROM b WHERE " + " AND ".join(parts))',
        'db.execute("SELECT a FROM b WHERE c IN (%s)" % ",".join(str(n) for n in x))',
        'db.execute(f"SELECT a FROM b ORDER BY {ORDERS.get(x, x)}")',
        'if x not in ORDERS:\n    print(x)\ndb.execute(f"SELECT a FROM b ORDER BY {x}")',
        'db.execute(f"SELECT a FROM b ORDER BY {x}")\nif x not in ORDERS:\n    return',
        'db.log(f"SELECT a FROM b WHERE c = {x}", db.execute("BEGIN"))',
    ],
)
def test_a_query_that_a_caller_can_shape_is_found(body):
    assert serious(body) == (["CWE-89"], 0)


@pytest.mark.parametrize(
    "body",
    [
        'db.execute(f"SELECT a FROM {SCHEMA}.{TABLE} WHERE b LIKE ?", (f"%{x}%",))',
        'marks = ",".join("?" * len(x))\ndb.execute(f"SELECT a FROM b WHERE c IN ({marks})", x)',
        'query = "SELECT a FROM b WHERE c IN (%s)" % ", ".join("?" for _ in x)\ndb.execute(query, x)',
        'db.execute(f"SELECT a FROM b ORDER BY {ORDERS[x]} LIMIT {int(x)}")',
        'if x not in ("a", "b"):\n    raise ValueError\ndb.execute(f"SELECT a FROM b ORDER BY {x}")',
        'subprocess.run("df | tail -1", shell=True)',
        'os.system("echo " + shlex.quote(x))',
    ],
)
def test_one_of_the_programs_own_text_is_dismissed(body):
    assert serious(body) == ([], 1)


@pytest.mark.parametrize(
    ("title", "is_ruled_out"), [("SQL injection", True), ("Log injection", False)]
)
def test_a_fixed_query_rules_out_no_other_kind_of_injection(title, is_ruled_out):
    [found] = analyse({"a.py": f'{HEAD}    db.execute(f"SELECT a FROM {{x}}")'}).findings
    claim = found.model_copy(update={"title": title, "cwe": None})
    assert is_refuted(claim, f'{HEAD}    log(x, db.execute("SELECT 1"))') == is_ruled_out


def test_what_ruff_cannot_parse_is_named_and_a_tests_password_is_no_secret():
    texts = {
        "old.py": "print 'a'",
        "tests/test_a.py": "password = 'a'",
        "a.py": "\r\rpassword = 'a'",
    }
    analysed = analyse(texts)
    assert [(f.file, f.line, f.cwe) for f in analysed.findings] == [("a.py", 3, "CWE-798")]
    assert [gap.file for gap in analysed.gaps] == ["old.py"]


def test_a_test_that_asserts_nothing():
    bodies = ["str(1)", "assert str(1)", "same(1)", "self.assertEqual(1, 1)"]
    text = "".join(f"def test_{n}(self):\n    {body}\n" for n, body in enumerate(bodies))
    found = analyse({"test_a.py": f"{text}def same(a):\n    assert a\n"}).findings
    assert [(finding.line, finding.rule) for finding in found] == [(1, "no-assertion")]


def flagged_in_workflow(step, trigger="issues"):
    text = f"on: [{trigger}]\njobs:\n  a:\n    steps:\n    - {textwrap.indent(step, ' ' * 6).strip()}\n"
    return [(f.line - 4, f.rule) for f in analyse({".github/workflows/a.yml": text}).findings]


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ('run: echo "${{ github.event.issue.title }}"', 1),
        ("run: |\n  true\n  git push ${{github.head_ref}}", 3),
        ("run: echo ${{ GitHub.event['comment']['body'] || 'none' }}", 1),
        ("run: echo ${{ github.event.commits[0].author.name }}", 1),
        ("run: echo '${{ toJSON(github.event) }}'", 1),
        ("env:\n  T: ${{ github.event.issue.body }}\nrun: echo ${{ env.T }}", 3),
        (
            "uses: actions/github-script@v7\nwith:\n  script: f('${{ github.event.review.body }}')",
            3,
        ),
        ('env:\n  T: ${{ github.event.issue.body }}\nrun: echo "$T"', None),
        ("run: echo ${{ github.event.issue.number }} ${{ github.sha }}", None),
        ("run: echo ${{ contains(github.event.issue.title, 'bug') }}", None),
        ("if: ${{ github.event.issue.title }}\nrun: 'true'", None),
    ],
)
def test_a_strangers_text_in_a_workflows_script(step, line):
    assert flagged_in_workflow(step) == ([(line, "template-injection")] if line else [])


def test_a_strangers_code_is_a_danger_only_beside_the_secrets():
    step = "uses: actions/checkout@v4\nwith:\n  ref: ${{ github.event.pull_request.head.sha }}"
    assert flagged_in_workflow(step, "pull_request_target") == [(3, "untrusted-checkout")]
    assert flagged_in_workflow(step, "pull_request") == []


def test_with_a_base_only_new_faults_are_found():
    old = "def a(x):\n    eval(x)\n"
    both = changes(
        {"a.py": f"def b(x):\n    exec(x)\n\n{old}", "moved.py": old}, {"a.py": old, "b.py": old}
    )
    found = analyse_changes(both, ["a.py", "moved.py"]).findings
    assert [(finding.file, finding.line) for finding in found] == [("a.py", 2)]
