"""A fixer's answer as an edit, and edits as a diff that `git apply` takes."""

import ast
import difflib
import json
import textwrap
from collections import Counter

from .analysis import analyse
from .analysis.rules import rules
from .dependencies.manifests import ecosystem_of
from .evidence import locate, unnumbered
from .records import Edit, Finding, Patch
from .repository import Repository


def from_fix(repository: Repository, finding: Finding, fix: dict[str, str]) -> Patch | str:
    """The patch, or else what is wrong with the fix. Only the finding's own file can change."""
    name, lines = finding.file, repository.lines(finding.file)
    if not (place := locate(lines, fix["old"], finding.line)):
        return f"'old' is not in {name}; copy whole lines exactly"
    old = "".join(lines[place.start : place.stop])
    new = _in_place_of(old, *(unnumbered(fix[key]).strip("\r\n") for key in ("old", "new")))
    if new is None:
        return "'old' must be whole lines"
    if new.split() == old.split():
        return "'new' changes nothing"
    edit = Edit(file=name, line=place.start + 1, old=old, new=new)
    if name.endswith(".py") and not _syntax_error(repository.text(name)):  # noqa: SIM102
        if problem := _syntax_error(repository.text(name, [edit])):
            return f"with this change the file is not valid Python: {problem}"
    if problem := _left_by(repository, finding, edit):
        return problem
    return Patch(
        title=finding.title, findings=[finding.id], edits=[edit], ecosystem=ecosystem_of(name)
    )


def _left_by(repository: Repository, finding: Finding, edit: Edit) -> str | None:
    """What the analysers hold against a fix: the fault that it leaves, or one that it brings."""
    versions = ({finding.file: repository.text(finding.file, edits)} for edits in ([], [edit]))
    before, after = (analyse(version) for version in versions)
    if after.gaps and not before.gaps:
        return f"with this change {after.gaps[0].reason}"
    counts = Counter(found.title for found in after.findings if found.severity != "low")
    counts.subtract(found.title for found in before.findings)
    if finding.rule and counts[finding.title] >= 0:
        return f"the fault is still there. {rules()[finding.rule].remedy}"
    return next((f"the change brings a new fault: {title}" for title in +counts), None)


def _in_place_of(lines: str, old: str, new: str) -> str | None:
    """The new text with the indentation and line ends of the lines that it replaces."""
    if "".join(old.split()) != "".join(lines.split()):
        return lines.replace(old.strip(), new.strip(), 1) if old.strip() in lines else None
    indent = lines[: len(lines) - len(lines.lstrip())]
    new = new.replace("\r\n", "\n")
    if not old.startswith(indent):  # The model left the indentation out, of one line or of all.
        first, *rest = new.split("\n")
        is_rest_indented = all(line.startswith(indent) for line in rest if line.strip())
        if "\n" in old:
            keeps_rest = old in lines.replace("\r\n", "\n")
        else:
            keeps_rest = is_rest_indented and not first.rstrip().endswith(":")
        new = indent + new.lstrip() if keeps_rest else textwrap.indent(textwrap.dedent(new), indent)
    end = lines[len(lines.rstrip("\r\n")) :]
    return new.replace("\n", end or "\n") + end if new.strip() else ""


def _syntax_error(source: str) -> str | None:
    try:
        ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as problem:
        return str(problem)
    return None


def diff(repository: Repository, patch: Patch) -> bytes:
    parts: list[bytes] = []
    for name in dict.fromkeys(edit.file for edit in patch.edits):
        versions = repository.data(name), repository.edited(name, patch.edits)
        before, after = (_git_lines(data) for data in versions)
        parts += difflib.diff_bytes(
            difflib.unified_diff, before, after, _label(f"a/{name}"), _label(f"b/{name}")
        )
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(part if part.endswith(b"\n") else part + ending for part in parts)


def _git_lines(data: bytes) -> list[bytes]:
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])


def _label(path: str) -> bytes:
    quoted = json.dumps(path, ensure_ascii=False)
    return (path if quoted == f'"{path}"' else quoted).encode()
