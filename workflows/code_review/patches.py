"""A fixer's answer as an edit, and edits as a diff that `git apply` takes."""

import ast
import difflib
import json
import re
import textwrap
from collections import Counter
from itertools import takewhile

from ..markdown import fenced
from .analysis import analyse
from .analysis.rules import rules
from .dependencies.manifests import ecosystem_of
from .records import Case, Edit, Finding, Patch
from .repository import Repository, split_lines

BLOCK_LINES = 8
IMPORTS_LENGTH = 1000
_FENCED = re.compile(r"^ *(`{3,}).*\n((?s:.*?))(?:^ *\1|`*\s*\Z)", re.MULTILINE)
_IMPORT = re.compile(r"^(import|from|use|using) |\brequire\(")


def case_for(repository: Repository, finding: Finding) -> Case:
    """The fixer answers in a code block. In JSON, a small model trips over the code's quotes."""
    lines = repository.lines(finding.file)
    block = _block(lines, finding)
    imports = "".join(filter(_IMPORT.search, lines[: block.start]))[:IMPORTS_LENGTH]
    remedy = rules()[finding.rule].remedy if finding.rule else finding.explanation
    parts = [
        f"These lines are from {finding.file}:\n{fenced(''.join(lines[block.start : block.stop]))}",
        imports and f"That file has already imported: {'; '.join(imports.splitlines())}",
        f"{finding.title}, in this line:\n{finding.evidence}",
        f"Fix it. {remedy}",
    ]
    return Case(finding=finding, text="\n\n".join(filter(None, parts)))


def _block(lines: list[str], finding: Finding) -> range:
    """The finding's lines, from 0, and those around them as far as an empty one."""
    start, end = finding.line - 1, finding.line + finding.evidence.count("\n")
    start -= len([*takewhile(str.strip, reversed(lines[max(0, start - BLOCK_LINES) : start]))])
    return range(start, end + len([*takewhile(str.strip, lines[end : end + BLOCK_LINES])]))


def from_fix(repository: Repository, finding: Finding, fix: str) -> Patch | str:
    """The patch, or else what is wrong with the fix. Only the finding's own block can change."""
    name, lines = finding.file, repository.lines(finding.file)
    if not (code := _FENCED.search(fix)):
        return "give the corrected lines in a code block"
    place = _block(lines, finding)
    old = "".join(lines[place.start : place.stop])
    new = _in_place_of(old, code[2])
    if new.split() == old.split():
        return "this changes nothing"
    others = [line.strip() for line in split_lines(old) if line.strip() not in finding.evidence]
    if sum(line in new for line in others) < len(others) // 2:
        return "give all of these lines, also those that stay as they are"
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


def _in_place_of(old: str, new: str) -> str:
    """The new text with the indentation and line ends of the lines that it replaces."""
    filled = filter(str.strip, split_lines(old))
    indent = min((line[: -len(line.lstrip())] for line in filled), key=len)
    new = textwrap.indent(textwrap.dedent(new.replace("\r\n", "\n")), indent).strip("\n")
    end = old[len(old.rstrip("\r\n")) :]
    return new.replace("\n", "\r\n" if "\r\n" in old else end or "\n") + end if new else ""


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
