"""The stored values and files that a log names, and the files that those values name in turn."""

import json
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from emaos.audit.chain import SEAL, Line, Tampered
from emaos.base.errors import NotFound
from emaos.base.threads import in_parallel
from emaos.documents.files import MARK, is_file
from emaos.store.blobs import Blobs, is_by_hash
from emaos.store.events import RunStarted, ToolCalled

T = TypeVar("T")

Places = dict[str, Line]
"""Hashes, each with a line that leads to it."""

READERS = 8
_HASH = re.compile("[0-9a-f]{64}")


def follow(
    blobs: Blobs, lines: list[Line], keep: Callable[[str, bytes], object] = lambda name, data: None
) -> tuple[int, int]:
    """Read all that the lines lead to. Returns how many were read, and how many are `absent`."""
    values: set[str] = set()
    files: set[str] = set()
    excused: set[str] = set()

    def read(name: str, line: Line) -> bytes:
        try:
            data = blobs.read(name)
        except NotFound as problem:
            cause = f"{_title(line)} refers to what was dropped or edited: {problem.cause}"
            raise Tampered(cause) from problem
        keep(name, data)
        return data

    for segment in _segments(lines):
        stored = {name: line for name, line in _values(segment).items() if name not in values}
        named = _files(segment, stored, read)
        noted = set(_absent_at(segment[-1], read))
        due = {name: line for name, line in named.items() if name not in noted}
        _each(lambda name, line: len(read(name, line)), {n: due[n] for n in due if n not in files})
        values.update(stored)
        files.update(due)
        excused.update(noted)
    return len(values | files), len(excused - files)


def absent(blobs: Blobs, entries: list[Line]) -> list[str]:
    """What has the shape of a file and is not stored, as when a model garbles a hash.

    A seal lists these, since afterwards nothing else tells them from files that were deleted.
    """

    def read(name: str, line: Line) -> bytes:
        try:
            return blobs.read(name)
        except NotFound:  # For `follow` to report.
            return b""

    def inside(*lines: Line) -> set[str]:
        return set(_files(list(lines), _values(list(lines)), read))

    # No run starts unless the files of its input are stored.
    given = inside(*({"input": e["input"]} for e in entries if e["type"] == RunStarted.type))
    named = list(inside(*entries) - given)
    times = zip(named, in_parallel(blobs.written, named), strict=True)
    missing = {name for name, written in times if written is None}
    calls = (entry for entry in entries if entry["type"] == ToolCalled.type)
    for call in calls if missing else ():  # A file that a tool made was stored, so it was deleted.
        missing -= inside({"result": call.get("result")}) - inside({**call, "result": None})
    return sorted(missing)


def _segments(lines: list[Line]) -> Iterator[list[Line]]:
    start = 0
    for end, line in enumerate(lines, 1):
        if line["type"] == SEAL or end == len(lines):
            yield lines[start:end]
            start = end


def _absent_at(line: Line, read: Callable[[str, Line], bytes]) -> list[str]:
    if line["type"] != SEAL or not (noted := line.get("absent")):
        return []
    names: list[str] = noted.get("value") or json.loads(read(noted["sha256"], line))
    return names


def _values(lines: list[Line]) -> Places:
    """Only emaos writes a line's own keys. Anything deeper that has this shape is a user's."""
    return {
        part["sha256"]: line
        for line in reversed(lines)
        for part in line.values()
        if is_by_hash(part) and _is_hash(part["sha256"])
    }


def _files(lines: list[Line], values: Places, read: Callable[[str, Line], bytes]) -> Places:
    def inside(name: str, line: Line) -> set[str]:
        data = read(name, line)
        return set(_files_in(json.loads(data))) if MARK.encode() in data else set()

    stored = {file: values[name] for name, some in _each(inside, values).items() for file in some}
    return stored | {file: line for line in reversed(lines) for file in _files_in(line)}


def _files_in(value: Any) -> Iterator[str]:
    """At any depth, and passing over what is malformed."""
    left = [value]
    while left:
        part = left.pop()
        if is_file(part) and _is_hash(part[MARK]):
            yield part[MARK]
        elif isinstance(part, dict | list):
            left.extend(part.values() if isinstance(part, dict) else part)


def _is_hash(name: Any) -> bool:
    return isinstance(name, str) and bool(_HASH.fullmatch(name))


def _each(work: Callable[[str, Line], T], places: Places) -> dict[str, T]:
    with ThreadPoolExecutor(READERS) as pool:
        return dict(zip(places, pool.map(work, places, places.values()), strict=True))


def _title(line: Line) -> str:
    if line["type"] == SEAL:
        return f"the seal after entry {line['entries']}"
    return f"entry {line['seq']} ({line['type']})"
