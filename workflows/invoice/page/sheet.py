"""A document's text as rows of cells, and the ways from a value to its label."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..records import Evidence, Finding
from .vocabulary import Label, read_label

LONGEST_ROW = 600
_CELL = re.compile(r"\S+(?: \S+)*")
_RULING = re.compile(r"[|│┃║]|\*\*|[._…]{4,}|(?:\. ){3,}")
# What an export leaves around its values: colour codes, HTML's emphasis, and CSV's quotes.
_WRAPPING = re.compile(r'\x1b\[[\d;]*m|</?(?:b|i|u|em|strong)>|(?:^|(?<=[;,]))"([^"]*)"(?=[;,]|$)')
_DASHES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-") | {"\u2019": "'"}
)


@dataclass(eq=False)
class Row:
    index: int
    page: int
    text: str
    after_gap: bool
    cells: list["Span"] = field(default_factory=list)

    @property
    def evidence(self) -> Evidence:
        return Evidence(page=self.page, text=" ".join(self.text.split()))


@dataclass(frozen=True)
class Span:
    """A stretch of a row: a cell, or a value within one."""

    row: Row
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.row.text[self.start : self.end]

    @property
    def label(self) -> Label:
        return read_label(self.text)

    @property
    def cell(self) -> "Span":
        return next(cell for cell in self.row.cells if cell.end > self.start)

    @property
    def before(self) -> str:
        """The text that leads up to this span in its cell."""
        return self.row.text[self.cell.start : self.start]

    @property
    def after(self) -> str:
        return self.row.text[self.end : self.cell.end]

    @property
    def left(self) -> "Span | None":
        return next((cell for cell in reversed(self.row.cells) if cell.end <= self.start), None)

    @property
    def right(self) -> "Span | None":
        return next((cell for cell in self.row.cells if cell.start >= self.end), None)

    def finding(self, value: object, doubt: str | None) -> Finding:
        return Finding(value=value, printed=self.text, evidence=self.row.evidence, doubt=doubt)

    def overlaps(self, other: "Span", slack: int = 0) -> bool:
        return self.start < other.end + slack and other.start < self.end + slack

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple["Span", re.Match[str]]]:
        for match in pattern.finditer(self.text):
            yield Span(self.row, self.start + match.start(), self.start + match.end()), match


class Sheet:
    def __init__(self, pages: list[str]) -> None:
        self.rows: list[Row] = []
        for page, text in enumerate(pages, start=1):
            gap = True
            for line in _lines(text):
                if any(map(str.isalnum, line)):
                    row = Row(len(self.rows), page, line, gap)
                    row.cells = [Span(row, *match.span()) for match in _CELL.finditer(line)]
                    self.rows.append(row)
                gap = not line.strip()
        self.cells = [cell for row in self.rows for cell in row.cells]
        self.text = "\n".join(row.text for row in self.rows)

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple[Span, re.Match[str]]]:
        for cell in self.cells:
            yield from cell.find(pattern)

    def above(self, span: Span, reach: int) -> Iterator[Span]:
        """The cells over a span, nearest first, within `reach` rows of its page."""
        index = span.row.index
        return _column(span, self.rows[max(index - reach, 0) : index][::-1])

    def below(self, span: Span, reach: int) -> Iterator[Span]:
        index = span.row.index + 1
        return _column(span, self.rows[index : index + reach])

    def labels(self, value: Span) -> Iterator[Label]:
        """What may label a value, likeliest first: the words before it, to its left or over it."""
        if any(map(str.isalpha, value.before)) or "#" in value.before:
            yield read_label(value.before)
            return
        left = value.left
        if left and not re.search(r"\d[^\W\d]?$|:.*\w", left.text):
            yield left.label
        over = next(self.above(value, 2), None)
        if over and not re.search(r"\d|:.*\w", over.text) and not _labels_its_right(over):
            yield over.label


def _labels_its_right(cell: Span) -> bool:
    return cell.text.endswith(":") and bool(cell.right and cell.right.text[0].isdigit())


def _column(span: Span, rows: list[Row]) -> Iterator[Span]:
    for row in rows:
        cells = [cell for cell in row.cells if cell.overlaps(span, slack=1)]
        if cells and row.page == span.row.page:
            yield max(cells, key=lambda cell: min(cell.end, span.end) - max(cell.start, span.start))


def _lines(text: str) -> Iterator[str]:
    text = unicodedata.normalize("NFKC", text.replace("&nbsp;", " ")).translate(_DASHES)
    for line in text.replace("\t", "  \t").expandtabs().splitlines():
        line = "".join(filter(str.isprintable, _WRAPPING.sub(r"\1", line)))
        line = _RULING.sub(lambda match: " " * max(len(match[0]), 2), line)
        # "Number   : 7" becomes "Number:    7", which keeps the colon with its label.
        line = re.sub(r"(?<=\S)( {2,60}):(?= |$)", r":\1", line).replace(" : ", ": ").rstrip()
        line = re.sub(r" :$", ":", line)
        for start in range(0, len(line) or 1, LONGEST_ROW):
            yield line[start : start + LONGEST_ROW]
