import json
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from emaos_workflows.code_review import patches
from emaos_workflows.code_review.dependencies.advisories import Advisory, Database
from emaos_workflows.code_review.dependencies.audit import audit

from .files import advisory, as_files, changes, repository, write

LIB = advisory("A-1", "my-lib", "introduced 0", "fixed 1.5")
PAD = advisory("A-2", "@x/pad", "introduced 0", "fixed 1.5.0", ecosystem="npm")


def audited(files, *advisories):
    return audit(changes(files), repository(as_files(*advisories or (LIB, PAD))), False)


TWO_RANGES = ("introduced 2.0", "fixed 2.0.10", "introduced 0", "fixed 1.4rc1")


@pytest.mark.parametrize(
    ("ecosystem", "events", "affected", "clear"),
    [
        ("PyPI", TWO_RANGES, "0.0.1a1 1.4b2 2 2.0.9 2.0.9+cpu", "1.4rc1 1.4 2.0a1 2.0.10 10.0"),
        ("PyPI", ("introduced 1", "last_affected 1.2"), "1.0 1.2.0 1.2+cpu", "0.9 1.2.post1"),
        ("PyPI", ("introduced 1", "last_affected 1"), "1.0", "0.9 1.0.1"),
        ("PyPI", ("introduced 2", "fixed 3", "introduced 1", "fixed 2"), "1 2 2.5", "3"),
        ("PyPI", ("introduced 3",), "3 2024.1", "2.9"),
        ("npm", ("introduced 0", "fixed 1.10.0"), "0.0.0-a 1.9.0 1.10.0-rc.1", "1.10.0 1.10.0+b"),
    ],
)
def test_ranges(ecosystem, events, affected, clear):
    record = advisory("A", "lib", *events, ecosystem=ecosystem)
    database = Database([Advisory.model_validate(record)])
    versions = affected.split() + clear.split()
    assert [v for v in versions if database.affecting(ecosystem, "lib", v)] == affected.split()


def test_listed_versions_count_and_withdrawn_records_and_other_ecosystems_do_not():
    result = audited(
        {"requirements.txt": "my-lib==1.0"},
        advisory("LISTED", "My_Lib", versions=["0.1-odd", "1.0.0"]),
        advisory("GONE", "my-lib", "introduced 0", withdrawn="2024-01-01T00:00:00Z"),
        advisory("NPM", "my-lib", "introduced 0", ecosystem="npm"),
    )
    assert [(f.advisory, f.fixed_in) for f in result.findings] == [("LISTED", None)]
    assert not result.patches


LOCKED = (
    '[[package]]\nname = "other"\nversion = "1.2"\n\n[[package]]\nname = "my-lib"\nversion = "1.2"'
)
PACKAGES = {"": {"name": "app"}, "node_modules/a/node_modules/@x/pad": {"version": "1.2.0"}}
NESTED = {"a": {"version": "1.2.0", "dependencies": {"@x/pad": {"version": "1.2.0"}}}}
EDITABLE = {
    "requirements.txt": ("# my-lib==1.2 was old\n-r x.txt\nMy_Lib[a] == 1.2 ; os_name!='x' # c", 3),
    "requirements/dev.txt": ("my-lib-extras==1.2\r\nmy-lib==1.2\r\n", 2),
    "dev-requirements.txt": ("\ufeffmy.lib===1.2\n", 1),
    "constraints.txt": ("\nmy-lib==1.2 # caf\xe9\n".encode("cp1252"), 2),
    "test-requirements.txt": ("a==1\r\nmy-lib==1.2\r\n".encode("utf-16"), 2),
    "pyproject.toml": ('[project]\nversion = "1.2"\ndependencies = ["a==1.2", "my-lib==1.2"]', 3),
    "a/pyproject.toml": ('[tool.poetry.dependencies]\npython = "^3"\nmy-lib = "1.2"\n', 3),
    "b/pyproject.toml": ('[tool.poetry.dependencies.my-lib]\nversion = "1.2"\n', 2),
    "c/pyproject.toml": ('[dependency-groups]\nt = [{include-group = "a"}, "my-lib==1.2"]', 2),
    "Pipfile": ('[packages]\nmy-lib = {extras = ["a"], version = "==1.2"}\n', 2),
    "setup.cfg": ("[options]\ninstall_requires =\n    a>=1\n    my-lib==1.2\n", 4),
    "setup.py": ('NEEDS = ["my-lib==1.2"]\nsetup(version="1.2", install_requires=NEEDS)\n', 1),
    "package.json": ('{"version": "1.2.0", "devDependencies": {"@x/pad": "1.2.0"}}', 1),
    "a/package.json": ('{"dependencies": {\n"old": "npm:@x/pad@1.2.0"}}', 2),
}
GENERATED = {
    "requirements.txt": ("a==1\nmy-lib==1.2 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n", 2),
    "poetry.lock": (LOCKED, 7),
    "uv.lock": (LOCKED, 7),
    "pylock.toml": (LOCKED.replace("[[package]]", "[[packages]]"), 7),
    "Pipfile.lock": ('{"_meta": {}, "default": {"my-lib": {\n"version": "==1.2"}}}', 2),
    "package-lock.json": (json.dumps({"packages": PACKAGES}, indent=1), 7),
    "npm-shrinkwrap.json": (json.dumps({"dependencies": NESTED}, indent=1), 7),
    "yarn.lock": ('# v1\r\n\r\n"@x/pad@^1.0.0", "@x/pad@^1.1.0":\r\n  version "1.2.0"\r\n', 4),
    "a/yarn.lock": ('__metadata:\n  version: 8\n\n"@x/pad@npm:^1.0.0":\n  version: 1.2.0\n', 5),
    "pnpm-lock.yaml": ("packages:\n  '@x/pad@1.2.0(a@2.0.0)': {}\n", 2),
    "a/pnpm-lock.yaml": ("packages:\n  /@x/pad/1.2.0: {}\n", 2),
}


@pytest.mark.parametrize("name", EDITABLE)
def test_a_pin_is_found_at_its_line_and_git_applies_its_patch(name, tmp_path):
    content, line = EDITABLE[name]
    result = audited({name: content})
    [finding], [patch] = result.findings, result.patches
    assert (finding.file, finding.line) == (name, line)
    assert finding.version in finding.evidence

    before = (write(tmp_path, {name: content}) / name).read_bytes()
    diff = patches.diff(repository({name: content}), patch)
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True, capture_output=True)
    after = (tmp_path / name).read_bytes()
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 1
    assert not audited({name: after}).findings


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_file_is_read_but_never_patched(name):
    content, line = GENERATED[name]
    result = audited({name: content})
    assert [(f.line, f.fixed_in[:3]) for f in result.findings] == [(line, "1.5")]
    assert not result.patches


def test_a_scoped_package_is_not_taken_for_the_one_that_it_is_named_after():
    manifest = '{"dependencies": {\n"@types/pad": "1.2.0",\n"pad": "1.2.0"}}'
    record = advisory("A", "pad", "introduced 0", "fixed 1.5.0", ecosystem="npm")
    [patch] = audited({"package.json": manifest}, record).patches
    assert [edit.line for edit in patch.edits] == [3]


def test_the_upgrade_is_the_lowest_release_that_no_advisory_affects():
    later = advisory("A-3", "my-lib", "introduced 1.5", "fixed 1.7rc1", "introduced 2", "fixed 2.1")
    files = {"requirements.txt": "my-lib==1.2", "poetry.lock": LOCKED}
    [patch] = audited(files, LIB, later).patches
    assert [edit.new for edit in patch.edits] == ["my-lib==1.7"]
    assert (patch.findings, patch.note) == (["D1", "D2"], "Then regenerate poetry.lock.")


@pytest.mark.parametrize(
    ("fields", "severity", "cwe"),
    [
        ({"database_specific": {"severity": "MODERATE", "cwe_ids": ["CWE-79"]}}, "medium", 79),
        ({"severity": [{"type": "CVSS_V2", "score": "AV:L/AC:H/Au:N/C:P/I:N/A:N"}]}, "low", 1395),
        ({"severity": [{"type": "CVSS_V3", "score": "nonsense"}]}, "high", 1395),
    ],
)
def test_severity_and_cwe_come_from_the_advisory(fields, severity, cwe):
    [finding] = audited({"requirements.txt": "my-lib==1.2"}, LIB | fields).findings
    assert (finding.severity, finding.cwe) == (severity, f"CWE-{cwe}")


def test_what_cannot_be_checked_is_named():
    files = {
        "requirements.txt": "my-lib>=1\nloose\ngit+https://ann:secret@example.com/x.git\n",
        "poetry.lock": LOCKED,
        "package.json": '{"dependencies": ',
        "a/package.json": "[]",
    }
    result = audit(changes(files), repository({**as_files(LIB), "bad.json": "{"}), False)
    gaps = {gap.file: gap for gap in result.gaps}
    assert {name for name, gap in gaps.items() if gap.is_failure} == {
        "package.json",
        "a/package.json",
        "bad.json",
    }
    assert gaps["requirements.txt"].reason.endswith(": loose, git+https://example.com/x.git")
    assert [finding.file for finding in result.findings] == ["poetry.lock"]


def osv(requests, status=200):
    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, query))
            if self.path == "/v1/querybatch":
                hit = {"vulns": [{"id": "A-1", "modified": "2024-01-01T00:00:00Z"}]}
                names = [entry["package"]["name"] for entry in query["queries"]]
                answer = {"results": [hit if name == "my-lib" else {} for name in names]}
            elif "page_token" in query:
                answer = {"vulns": [advisory("A-3", "my-lib", "introduced 1.5", "fixed 1.6")]}
            else:
                answer = {"vulns": [LIB], "next_page_token": "more"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    return Api


def test_the_api_is_asked_in_batches_and_its_pages_are_followed(serve, monkeypatch):
    monkeypatch.setenv("EMAOS_OSV_URL", serve(osv(requests := [])))
    pins = "".join(f"p{number}==1\n" for number in range(1200))
    result = audit(changes({"requirements.txt": f"{pins}My_Lib==1.2"}), repository({}), True)
    assert [(f.advisory, f.fixed_in) for f in result.findings] == [("A-1", "1.6")]
    assert [path for path, _ in requests] == ["/v1/querybatch"] * 2 + ["/v1/query"] * 2
    assert result.checked == 1201


@pytest.mark.parametrize(("may_use_api", "reason"), [(True, "503"), (False, "osv_api is false")])
def test_without_advisories_nothing_is_called_clean(serve, monkeypatch, may_use_api, reason):
    monkeypatch.setenv("EMAOS_OSV_URL", serve(osv(requests := [], 503)))
    result = audit(changes({"requirements.txt": "my-lib==1.2"}), repository({}), may_use_api)
    [gap] = result.gaps
    assert gap.is_failure and reason in gap.reason and result.checked == 0
    assert bool(requests) == may_use_api


@pytest.mark.parametrize(
    "including",
    [
        {"requirements.txt": "-r deps/base.txt"},
        {"requirements.txt": "--requirement=deps\\base.txt  # shared\r\n"},
        {"a/requirements.txt": "-c ../deps/base.txt"},
        {"requirements.txt": "-r deps/all.txt", "deps/all.txt": "-r base.txt\n-r all.txt"},
        {"setup.cfg": "[options]\ninstall_requires = file: deps/base.txt"},
        {"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies = {file = "deps/base.txt"}'},
    ],
)
def test_an_include_is_followed_and_a_missing_one_is_a_failure(including):
    result = audited({**including, "deps/base.txt": "my-lib==1.2"})
    assert [finding.file for finding in result.findings] == ["deps/base.txt"] and not result.gaps
    [gap] = audited(including).gaps
    assert gap.is_failure and "base.txt, which was not given" in gap.reason


@pytest.mark.parametrize(
    ("name", "text", "is_failure"),
    [
        ("requirements.txt", "my-lib = 1.2", True),
        ("requirements.txt", "--unheard-of my-lib==1.2", True),
        ("requirements.txt", "-r https://example.com/all.txt", True),
        ("pyproject.toml", '[project]\ndependencies = [{name = "my-lib"}]', True),
        ("yarn.lock", '"@x/pad@^1.0.0":\n  resolved "x"\n', True),
        ("pyproject.toml", '[project]\ndynamic = ["dependencies"]', False),
        ("go.mod", "require example.com/lib v1.2.0", False),
    ],
)
def test_an_entry_that_is_not_understood_is_named(name, text, is_failure):
    assert [(gap.file, gap.is_failure) for gap in audited({name: text}).gaps] == [
        (name, is_failure)
    ]


def test_a_version_that_npm_is_forced_to_take_is_checked():
    manifest = '{"overrides": {"a": {\n"@x/pad": "1.2.0"}}}'
    assert [finding.line for finding in audited({"package.json": manifest}).findings] == [2]


def test_one_flaw_under_several_ids_is_one_finding():
    records = [
        LIB | {"id": "PYSEC-1", "aliases": ["CVE-1"]},
        LIB | {"id": "GHSA-1", "aliases": ["CVE-1"], "database_specific": {"severity": "LOW"}},
    ]
    [finding] = audited({"requirements.txt": "my-lib==1.2"}, *records).findings
    assert (finding.advisory, finding.severity) == ("GHSA-1", "low")
    assert "CVE-1, PYSEC-1" in finding.explanation


def test_with_a_base_only_new_pins_are_checked():
    base = {"requirements.txt": "my-lib==1.2\nloose", "package.json": "{}"}
    head = {"requirements.txt": "loose\nmy-lib==1.2", "package.json": EDITABLE["package.json"][0]}
    result = audit(changes(head, base), repository(as_files(LIB, PAD)), False)
    assert [finding.package for finding in result.findings] == ["@x/pad"] and not result.gaps
