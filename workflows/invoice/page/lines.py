"""The ways to read a document's table of lines. The totals then show which one is right."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import accumulate, combinations, groupby, product, takewhile

from ..records import Line
from .currency import SIGN_PATTERN
from .figures import DECIMALS, Figure, Role, heads_lines
from .sheet import Row, Sheet
from .vocabulary import read_label

CENT = Decimal("0.01")
_NUMBER = re.compile(r"(?<![\w.,/-])-?\d{1,9}(?:[.,']\d{3}){0,3}(?:[.,]\d{1,5})?(?![\d/-])( ?%)?")
_ENDS_TRIED = 4
_SECTION_BREAKS = 12
_MOST_PARTS = 50
HIGHEST_RATE = 28

Entry = tuple[Figure, Decimal]


@dataclass(frozen=True)
class Table:
    entries: list[Entry]
    start: int
    end: int
    """Its rows are those from `start` up to, but without, `end`."""

    @cached_property
    def sum(self) -> Decimal:
        return sum((value for _, value in self.entries), Decimal(0))

    @cached_property
    def rows(self) -> set[Row]:
        return {figure.row for figure, _ in self.entries}

    @cached_property
    def partial_sums(self) -> set[Decimal]:
        """What a carry-over, or the subtotal of a page or a section, can be."""
        running = [Decimal(0), *accumulate(value for _, value in self.entries)]
        pages = groupby(self.entries, key=lambda entry: entry[0].row.page)
        sums = {*running, *(sum((value for _, value in page), Decimal(0)) for _, page in pages)}
        rows = [figure.row.index for figure, _ in self.entries]
        breaks = [0, *(i for i in range(1, len(rows)) if rows[i] > rows[i - 1] + 1), len(rows)]
        for place, end in enumerate(breaks):
            starts = breaks[max(place - _SECTION_BREAKS, 0) : place]
            sums.update(running[end] - running[start] for start in starts)
        return set(map(abs, sums))


def find_tables(sheet: Sheet, figures: dict[Row, list[Figure]]) -> Iterator[Table]:
    """The plainest reading first."""
    heading = next((row for row in sheet.rows if heads_lines(row)), None)
    start = heading.index + 1 if heading else 0
    rows = [figures[row] for row in sheet.rows[start:] if row in figures]
    has_tax_column = heading is not None and read_label(heading.text).has("tax")
    seen = set()
    # "Tax advice" is a line and "Tax this month" is not, which only the sums can tell.
    for unknown_words in (3, 0, -1):
        items = [row for row in rows if _is_item(row, unknown_words)]
        ends = _ends(rows, items)
        counts = list(ends)
        for count in dict.fromkeys(counts[:_ENDS_TRIED] + counts[-_ENDS_TRIED:]):
            for entries in _columns(items[:count], has_tax_column):
                if any(value for _, value in entries) and (key := tuple(entries)) not in seen:
                    seen.add(key)
                    yield Table(entries, entries[0][0].row.index, ends[count])


def _ends(rows: list[list[Figure]], items: list[list[Figure]]) -> dict[int, int]:
    """Where the table may end: after how many of the items, and before which row."""
    ends: dict[int, int] = {}
    count, running = 0, Decimal(0)
    after_sum: Row | None = None
    section: list[Figure] = []
    for row in rows:
        last = row[-1]
        if count < len(items) and row is items[count]:
            if count > 1 and last.value == running and not _tail(last) and not after_sum:
                ends.setdefault(count, last.row.index)  # a subtotal in unknown words
            count, running = count + 1, running + last.value
            section.append(last)
        elif section:
            if _is_section(section, after_sum, last):
                ends.setdefault(count, last.row.index)
            section = []
            after_sum = last.row if last.role & Role.SUMS and last.own_label else None
    if section and _is_section(section, after_sum, None):
        ends.setdefault(count, section[-1].row.index + 1)
    return ends


def _is_section(section: list[Figure], after_sum: Row | None, closing: Figure | None) -> bool:
    """Whether amounts that follow a sum are more lines, and not arrears or a deduction from it."""
    if after_sum is None or after_sum.page != section[0].row.page:
        return True
    subtotal = closing is not None and closing.value == sum(figure.value for figure in section)
    return subtotal or any(_product(figure, figure.value) for figure in section)


def _is_item(row: list[Figure], unknown_words: int) -> bool:
    """A label with more than `unknown_words` is a description. With -1, so is any first cell."""
    opening = row[0].row.cells[0].label
    if unknown_words < 0 and opening.unknown and not any(f.role & ~Role.TAX for f in row):
        return True
    summing = any(
        figure.role & ~(Role.DISCOUNT | Role.CHARGE)
        and (figure.label.unknown <= max(unknown_words, 0) or not figure.own_label)
        for figure in row
    )
    if not summing:
        return not row[-1].label.has("early") or len(row[-1].row.cells) > 2
    described = row[0].label.unknown > 0 and len(row) > 1 and not row[0].role & Role.TAX
    return described and _product(row[-1], row[-1].value) is not None


def _columns(rows: list[list[Figure]], has_tax_column: bool) -> Iterator[list[Entry]]:
    last = [row[-1] for row in rows]
    yield [(figure, figure.value) for figure in last]
    yield [(figure, figure.unspaced) for figure in last]
    yield [(f, -f.size if f.role & Role.DISCOUNT else f.value) for f in last]
    # "Incl. copying levy" under a line is a part of that line.
    yield [(f, f.value) for f in last if not read_label(f.row.text.split()[0]).has("incl")]
    yield [(figure, figure.value) for figure in _without_parts(last)]
    # Descriptions mention amounts too, but not in a cell of their own under the others.
    apart = [figure for figure in last if not figure.span.before.strip("0123456789.,% ")]
    yield [(figure, figure.value) for figure in apart]
    edges: dict[int, int] = {}
    for figure in apart:
        edges[figure.row.page] = max(figure.span.start, edges.get(figure.row.page, 0))
    yield [(f, f.value) for f in apart if f.span.end + 2 >= edges[f.row.page]]
    # A rate or an amount of tax may follow the line's own amount.
    for place in (2, 3) if has_tax_column else ():
        taxed = [row[-place:] for row in rows if len(row) >= place]
        if all(
            f.size <= HIGHEST_RATE or f.size * 100 <= line.size * HIGHEST_RATE
            for line, *rest in taxed
            for f in rest
        ):
            yield [(line, line.value) for line, *_ in taxed]


def _without_parts(figures: list[Figure]) -> Iterator[Figure]:
    """Passes over the rows that are indented under a line and add up to it."""
    index = 0
    while index < len(figures):
        line = figures[index]
        yield line
        index += 1
        parts = list(takewhile(partial(_is_under, line), figures[index : index + _MOST_PARTS]))
        if sum(part.value for part in parts) == line.value:
            index += len(parts)


def _is_under(line: Figure, part: Figure) -> bool:
    return part.row.cells[0].start > line.row.cells[0].start + 1  # a PDF's margin wavers


def read_lines(sheet: Sheet, table: Table, orient: Callable[[Decimal], Decimal]) -> list[Line]:
    lines = []
    for figure, value in table.entries:
        quantity, price = _product(figure, value) or (None, None)
        evidence = figure.row.evidence
        lines.append(
            Line(
                description=_description(sheet, figure, table),
                quantity=quantity,
                unit_price=price,
                amount=orient(value),
                page=evidence.page,
                text=evidence.text,
            )
        )
    return lines


def check_products(table: Table) -> Iterator[str]:
    """Quantity times price must give the amount, in a table where it does so for the others."""
    shapes = [
        (len(_NUMBER.findall(_tail(figure))), _product(figure, value) is not None)
        for figure, value in table.entries
    ]
    counts = Counter(shapes)
    for (figure, value), (numbers, multiplies) in zip(table.entries, shapes, strict=True):
        usual = counts[numbers, True] >= counts[numbers, False] or (
            numbers == 2 and "%" not in figure.row.text
        )
        priced = counts[numbers, True] or DECIMALS.search(_tail(figure))
        if value and numbers > 1 and usual and priced and not multiplies:
            where = figure.row.evidence
            yield f"line: quantity times price is not {value} on page {where.page}: {where.text}"


def _tail(figure: Figure) -> str:
    """The columns of numbers between a line's description and its amount."""
    cells = [cell.text for cell in figure.row.cells if cell.end <= figure.span.start]
    wordy = [
        index
        for index, text in enumerate(cells)
        if not re.match(r"\W{0,2}\d", SIGN_PATTERN.sub("", text))
    ]
    return "  ".join(text for text in cells[wordy[-1] + 1 :]) if wordy else ""


def _product(figure: Figure, value: Decimal) -> tuple[Decimal, Decimal] | None:
    """The quantity and unit price on the row that give its amount, with any discount or tax."""
    lead = SIGN_PATTERN.sub(" ", figure.row.text[: figure.span.start]).replace("x", " ")
    for text in dict.fromkeys((lead, re.sub(r"(?<=\d) (?=\d{3}\b)", "", lead))):
        matches = list(_NUMBER.finditer(text))[-6:]
        numbers = [_readings(match[0]) for match in reversed(matches) if not match[1]]
        pairs = [pair for right, left in combinations(numbers, 2) for pair in product(left, right)]
        changes = [min(_readings(match[0].rstrip(" %"))) for match in matches]
        for change, pair in product((Decimal(0), *changes), pairs):
            # The price is printed with decimals more often than the quantity is.
            quantity, price = sorted(pair, key=lambda number: "." in str(number))
            full = abs(quantity * price)
            slack = CENT + min(abs(quantity) * CENT / 2, full / 100)  # the price may be rounded
            results = (full * (100 - change) / 100, full * (100 + change) / 100, full - abs(change))
            if full and any(abs(result - abs(value)) <= slack for result in results):
                return quantity, price
    return None


def _readings(number: str) -> list[Decimal]:
    """ "1.500" is one and a half, or fifteen hundred."""
    *groups, last = re.split(r"[.,']", number)
    decimal = [Decimal(f"{''.join(groups)}.{last}")] if groups else []
    whole = [Decimal("".join(groups) + last)] if len(last) == 3 or not groups else []
    return decimal + whole


def _description(sheet: Sheet, figure: Figure, table: Table) -> str:
    """The wordiest cell of the line's row, or else of the row next to it."""
    index = figure.row.index
    near = [*sheet.rows[index + 1 : min(index + 2, table.end)], *sheet.rows[index - 1 : index]]
    for row in (figure.row, *(row for row in near if row not in table.rows)):
        texts = [
            row.text[c.start : min(c.end, figure.span.start) if row is figure.row else c.end]
            for c in row.cells
        ]
        text = max(texts, key=lambda text: sum(map(str.isalpha, text)))
        if re.search(r"[^\W\d]{4}|[^\x00-\u2fff]", text):
            return text.strip()
    return figure.row.cells[0].text
