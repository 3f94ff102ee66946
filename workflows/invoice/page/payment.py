"""What a payer needs: how much is left to pay, to which account, and under which reference."""

import re
from collections.abc import Iterator
from decimal import Decimal

from ..records import ZERO
from .figures import Figure, Role
from .sheet import Sheet, Span
from .sums import Sums
from .vocabulary import read_label

NEAR_ROWS = 3
_CODE = re.compile(r"(?<![^\s:#])(?=[^\s:]*\d)[^\s:#]*\w(?: \d+\b)*(?![^\s,.;)])")
_ACCOUNT = re.compile(r"(?<![\w./-])(?:[A-Z]{4}0\w{6}|\d(?:[ /-]?\d){4,24})(?![\w/-]|[.,]\d)")


def find_due(sums: Sums) -> tuple[Decimal | None, Figure]:
    """In the total's direction, with the figure that says so. None if the page leaves it open."""
    total, same = sums.total.size, [f for f in sums.summary if f.sign in (None, sums.total.sign)]
    paid = [f for f in same if f.role & Role.PAID or (not f.role and _is_deducted(f, sums))]
    paid = [figure for figure in paid if figure.size]
    stated = [f for f in same if f.role & Role.DUE and f.size != total]
    if stated:
        due = stated[-1]
        is_overpaid = any(figure.size - total == due.size for figure in paid)
        is_reversed = (due.value < 0) != (sums.total.value < 0)
        if is_overpaid and not is_reversed and due.size:  # Or it is owed from before.
            return None, due
        return -due.size if is_reversed else due.size, due
    after = [figure for figure in paid if figure.row.index >= sums.total.row.index]
    last_due = max((f.row.index for f in same if f.role & Role.DUE), default=-1)
    after = [figure for figure in after if figure.row.index > last_due]
    if not after:
        return total, sums.total
    if sum(figure.size for figure in after) >= total:
        return ZERO, after[0]
    return None, after[0]


def _is_deducted(figure: Figure, sums: Sums) -> bool:
    return (
        figure.value < 0 < sums.total.value
        and 0 < figure.row.index - sums.total.row.index <= NEAR_ROWS
    )


def find_reference(sheet: Sheet, meaning: str) -> Span | None:
    """The one value that such a label stands before."""
    spans = {
        span.text: span
        for span, _ in sheet.find(_CODE)
        if any(label.has(meaning) and not label.has("date") for label in sheet.labels(span))
        and not span.after.strip(" .")
        and not read_label(span.before).unknown
    }
    return next(iter(spans.values())) if len(spans) == 1 else None


def find_bank_numbers(sheet: Sheet, ibans: list[Span]) -> Iterator[Span]:
    """A bank's code and an account's number, which counts only near a word about banks."""
    banks = {cell.row.index for cell in sheet.cells if cell.label.has("bank")}
    for span, _ in sheet.find(_ACCOUNT):
        own = re.split(r"\d\S* ", span.before)[-1]
        label = read_label(own) if span.before else next(sheet.labels(span), None)
        is_near = any(span.row.index + step in banks for step in range(-NEAR_ROWS, NEAR_ROWS + 1))
        if label and is_near and label.has("account") and not label.has("buyer", "yours"):  # noqa: SIM102
            if not any(span.row is iban.row and span.overlaps(iban) for iban in ibans):
                yield span
