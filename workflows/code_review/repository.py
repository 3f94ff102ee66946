"""The files under review. They are the run's input, so no path can lead anywhere else."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Lock

from cachetools import LRUCache, cached

from emaos import File, ToolContext, ToolError
from emaos.base.errors import suggest
from emaos.documents import decode

from .records import Edit

CACHE_BYTES = 200_000_000
LINE_CHARACTERS = 1000
SEARCHED_BYTES = 1_000_000
MOST_LINES = 200
MOST_HITS = 40

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@cached(LRUCache(CACHE_BYTES, len), key=lambda tenant, file: (tenant, file.sha256), lock=Lock())
def _download(tenant: str, file: File) -> bytes:
    return file.bytes


def split_lines(text: str) -> list[str]:
    """With their ends. Unlike `str.splitlines`, it counts lines as an editor does."""
    return _LINE.findall(text)


class Repository:
    def __init__(self, files: Iterable[File], tenant: str = "") -> None:
        self.files, self._tenant = {file.name: file for file in files}, tenant
        self._lines: dict[str, list[str]] = {}

    @classmethod
    def of(cls, context: ToolContext, name: str = "files") -> "Repository":
        given = context.input.get(name) or []
        files = given if isinstance(given, list) else [given]
        return cls(map(File.model_validate, files), context.tenant)

    def fetch(self, names: Iterable[str]) -> dict[str, bytes]:
        """Many files at once, since each is a request."""
        with ThreadPoolExecutor(8) as pool:
            jobs = {name: pool.submit(copy_context().run, self.data, name) for name in names}
        return {name: job.result() for name, job in jobs.items()}

    def data(self, name: str) -> bytes:
        if name not in self.files:
            raise ToolError(f"the repository has no file '{name}'; {suggest(name, self.files)}")
        return _download(self._tenant, self.files[name])

    def lines(self, name: str) -> list[str]:
        if name not in self._lines:
            self._lines[name] = split_lines(decode(self.data(name))[0])
        return self._lines[name]

    def text(self, name: str, edits: Sequence[Edit] = ()) -> str:
        lines = list(self.lines(name))
        for edit in sorted(edits, key=lambda edit: -edit.line):
            if edit.file == name:
                lines[edit.line - 1 : edit.line - 1 + len(split_lines(edit.old))] = [edit.new]
        return "".join(lines)

    def edited(self, name: str, edits: Sequence[Edit]) -> bytes:
        """The file with the edits made, in its own encoding and with its byte order mark."""
        _, encoding = decode(data := self.data(name))
        mark = "\N{BYTE ORDER MARK}".encode(encoding, "ignore")
        return mark * data.startswith(mark) + self.text(name, edits).encode(encoding, "replace")

    def numbered(self, name: str, first: int, last: int) -> str:
        lines = self.lines(name)
        first, last = max(1, first), min(last, len(lines))
        shown = (f"{n}| {lines[n - 1].rstrip()[:LINE_CHARACTERS]}" for n in range(first, last + 1))
        return "\n".join([f"File {name}, lines {first}-{last} of {len(lines)}:", *shown])

    def search(self, text: str) -> list[str]:
        names = [name for name, file in self.files.items() if file.size <= SEARCHED_BYTES]
        self.fetch(names)
        wanted = text.casefold()
        hits = [
            f"{name}:{number}: {line.strip()[:200]}"
            for name in names
            for number, line in enumerate(self.lines(name), 1)
            if wanted in line.casefold() and "\0" not in line
        ]
        hits = [name for name in self.files if wanted in name.casefold()] + hits
        more = [f"and {len(hits) - MOST_HITS:,} more"] if len(hits) > MOST_HITS else []
        return hits[:MOST_HITS] + more
