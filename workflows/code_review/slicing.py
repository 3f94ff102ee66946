"""Cutting a repository into slices that each fit one prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from emaos.base.encoding import clip

from .changes import Change, Changes
from .dependencies.manifests import reader_for
from .records import Finding, Gap, Slice, Span, Survey, ranked
from .repository import LINE_CHARACTERS, Repository

CONTEXT_LINES = 15
MAX_FILE_BYTES = 1_000_000
MOST_FLAGGED = 8
OUTLINE_CHARACTERS = 1200
NUMBERING = 6
HEADING = 40

_PROSE = {".md", ".rst", ".txt", ".adoc", ".csv", ".tsv", ".jsonl", ".svg", ".po", ".log", ".snap"}
_NOTICES = re.compile(r"(LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(LOG|S)|README)([-_.][A-Z]+)*")
_GENERATED = re.compile(r"(^|/)(vendor|third_party|dist|site-packages)/|\.(min\.\w+|map|lock|sum)$")
_TEST = re.compile(r"(^|/)(tests?|spec|__tests__)/|(^|/)(test_|conftest\.)|[._](tests?|spec)\.\w+$")
_DEFINITION = re.compile(r"(export |async |pub )*(def|class|function|func|fn|import|from) ")


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


def survey(changes: Changes, characters: int, most: int) -> Survey:
    """Source comes before tests, so that it is tests which a limit leaves out."""
    repository = changes.repository
    changed = filter(changes.has_changed, repository.files)
    names = [name for name in changed if not reader_for(name) or name.endswith(".py")]
    reasons = {name: _reason_to_pass_over(name, repository.files[name].size) for name in names}
    repository.fetch(name for name, reason in reasons.items() if not reason)
    reasons = {n: reason or _unreadable(repository.lines(n)) for n, reason in reasons.items()}
    code = [name for name, reason in reasons.items() if not reason]
    changes.base.fetch(filter(None, map(changes.earlier, code)))
    gaps = [Gap(file=name, reason=reason) for name, reason in reasons.items() if reason]
    gaps += [Gap(file=name, reason="the change deletes or moves it") for name in changes.deleted]
    gaps += [Gap(file="*", reason="whatever is as it was in base")] if changes.base.files else []
    gaps += [
        Gap(file=name, reason=f"line {number}, after its first {LINE_CHARACTERS:,} characters")
        for name in code
        for number, line in enumerate(repository.lines(name), 1)
        if len(line.rstrip()) > LINE_CHARACTERS
    ]
    slices = [
        Slice(spans=spans, reviewers=reviewers, characters=size)
        for of_tests, reviewers in ((False, ["analyst", "security"]), (True, ["tester"]))
        for spans, size in _pack(changes, [n for n in code if is_test(n) == of_tests], characters)
    ]
    for left in slices[most:]:
        gaps += gaps_in(left, f"past max_slices, {most:,}")
    return Survey(slices=slices[:most], gaps=gaps, files=code)


def gaps_in(slice: Slice, reason: str) -> list[Gap]:
    return [
        Gap(file=span.file, reason=f"lines {span.first}-{span.last}: {reason}", is_failure=True)
        for span in slice.spans
    ]


def _reason_to_pass_over(name: str, size: int) -> str | None:
    path = PurePosixPath(name)
    if path.suffix.lower() in _PROSE or _NOTICES.fullmatch(path.name):
        return "prose or data"
    if _GENERATED.search(name):
        return "generated or third-party code"
    return f"over {MAX_FILE_BYTES // 10**6} MB" if size > MAX_FILE_BYTES else None


def _unreadable(lines: list[str]) -> str | None:
    if any("\0" in line for line in lines):
        return "not text"
    is_minified = sum(map(len, lines)) > LINE_CHARACTERS * len(lines)
    return "generated or third-party code" if is_minified else None


def _pack(changes: Changes, names: list[str], room: int) -> Iterator[tuple[list[Span], int]]:
    spans: list[Span] = []
    used = 0
    for name in names:
        lines = changes.repository.lines(name)
        parts = _around(changes.of(name), len(lines))
        for span, size in (piece for part in parts for piece in _pieces(name, lines, part, room)):
            if spans and used + size > room:
                yield spans, used
                spans, used = [], 0
            spans.append(span)
            used += size
    if spans:
        yield spans, used


def _around(changes: list[Change], length: int) -> list[range]:
    """The lines to read, from 0."""
    parts: list[range] = []
    for change in changes:
        start = max(0, change.lines.start - 1 - CONTEXT_LINES)
        if parts and start <= parts[-1].stop:
            start = parts.pop().start
        parts.append(range(start, min(length, change.lines.stop - 1 + CONTEXT_LINES)))
    return parts


def _pieces(name: str, lines: list[str], part: range, room: int) -> Iterator[tuple[Span, int]]:
    """A part that is too long is cut before a definition, if one is in a piece's second half."""
    sizes = {n: min(len(lines[n]), LINE_CHARACTERS) + NUMBERING for n in part}
    start, heading = part.start, HEADING + len(name)
    while start < part.stop:
        end, used = start + 1, heading + sizes[start]
        while end < part.stop and used + sizes[end] <= room:
            end, used = end + 1, used + sizes[end]
        if end < part.stop:
            late = range(end, (start + end) // 2, -1)
            end = next((n for n in late if _DEFINITION.match(lines[n].lstrip())), end)
        size = heading + sum(sizes[n] for n in range(start, end))
        yield Span(file=name, first=start + 1, last=end), size
        start = end


def flag(slices: list[Slice], findings: list[Finding]) -> None:
    """Give each slice the analysers' worst findings in it."""
    by_file = defaultdict(list)
    for finding in findings:
        by_file[finding.file].append(finding)
    for slice in slices:
        inside = [f for s in slice.spans for f in by_file[s.file] if s.first <= f.line <= s.last]
        slice.flagged = [
            f"{f.file} line {f.line}: {f.title}" for f in ranked(inside)[:MOST_FLAGGED]
        ]


def text(changes: Changes, slice: Slice) -> str:
    """What a reviewer is shown."""
    parts = [changes.repository.numbered(s.file, s.first, s.last) for s in slice.spans]
    if changes.base.files:
        told = "\n".join(note for span in slice.spans for note in _changes_in(changes, span))
        parts.append(f"Judge only what has changed:\n{clip(told, max(slice.characters, 2000))}")
    if slice.flagged:
        parts.append(
            "\n- ".join(
                ["A static analyser flags these. Report each that is real:", *slice.flagged]
            )
        )
    return "\n\n".join(parts)


def _changes_in(changes: Changes, span: Span) -> Iterator[str]:
    for change in changes.of(span.file):
        first, last = change.lines.start, change.lines.stop - 1
        if first <= span.last + 1 and span.first <= last + 1:
            if change.lines:
                yield f"{span.file}: lines {first}-{last} are new."
            if change.removed:
                yield "\n".join(
                    [
                        f"{span.file}: this stood before line {first}, and is removed:",
                        *change.removed,
                    ]
                )


def outline(repository: Repository, slice: Slice) -> str:
    """What the supervisor sees of a slice: each file with its imports and definitions."""
    room, parts = OUTLINE_CHARACTERS // len(slice.spans), []
    for span in slice.spans:
        lines = map(str.strip, repository.lines(span.file)[span.first - 1 : span.last])
        parts.append(f"{span.file}: {'; '.join(filter(_DEFINITION.match, lines))[:room]}")
    return "\n".join(parts)
