"""What a document calls itself."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..records import Kind
from .figures import DECIMALS
from .sheet import Sheet, Span
from .vocabulary import Label, read_label

HEAD_ROWS = 6
"""Further from the first title, "credit note" or "receipt" may be no more than a mention."""
_KINDS: dict[str, Kind] = {
    "self_billed": "self_billed_invoice",
    "credit": "credit_note",
    "invoice": "invoice",
    "receipt": "receipt",
}
_IN_NO_TITLE = (
    "date", "due", "total", "amount", "description", "page", "discount", "paid", "seller", "buyer",
)  # fmt: skip


class Title(NamedTuple):
    cell: Span
    label: Label
    bare: bool
    """Whether it stands without a number, and so refers to no other paper."""

    @property
    def row(self) -> int:
        return self.cell.row.index


def find_kind(sheet: Sheet, at_till: bool) -> tuple[Kind | None, Title | None, str | None]:
    """By the titles on the first page that has any: the kind, its title, and any flag to raise."""
    # A till numbers the order for its kitchen.
    titles = [t for t in _titles(sheet) if not at_till or t.label.has(*_KINDS, "other")]
    first_page = [title for title in titles if title.cell.row.page == titles[0].cell.row.page]
    bookable = [title for title in first_page if title.label.has(*_KINDS)]
    if other := next((title for title in first_page if _is_no_invoice(title, bookable)), None):
        return "other", other, f"not_an_invoice: it is headed '{other.cell.text[:80]}'"
    if not bookable and at_till:
        return "receipt", None, None
    if not bookable:
        return None, None, "type: nothing calls it an invoice, a credit note or a receipt"

    head = [title for title in bookable if title.row <= bookable[0].row + HEAD_ROWS]
    kind, title = next(
        (kind, title)
        for meaning, kind in _KINDS.items()
        for title in head
        if title.label.has(meaning) and (title is head[0] or not title.label.unknown)
    )
    if kind == "self_billed_invoice":
        return kind, title, "type: it is self-billed, so it was written by the buyer"
    credited = any(title.label.is_only("credit") for title in titles)
    invoiced = [title for title in head if title.bare and title.label.has("invoice")]
    if credited and (kind != "credit_note" or invoiced):
        first = "invoice" if head[0] in invoiced else kind
        return first, title, "type: it is called both an invoice and a credit note"
    return kind, title, None


def find_warnings(sheet: Sheet) -> Iterator[str]:
    """Words that forbid paying, wherever they stand. In a sentence, "void" may be the warranty."""
    for cell in sheet.cells:
        label = cell.label
        is_stamp = label.has("void") and label.unknown <= 1 and not label.has("reference")
        is_stamp = is_stamp and not DECIMALS.search(cell.row.text)
        if is_stamp or (label.has("do_not_pay") and not label.has("if")):
            yield f"void: it says '{cell.text[:80]}'"


def _is_no_invoice(title: Title, bookable: list[Title]) -> bool:
    """An invoice may name an order or a quote, but is not headed by one."""
    label = title.label
    leads = not bookable or title.row < bookable[0].row
    alone = title.bare and len(title.cell.row.cells) == 1
    if label.has("other") and (label.has(*_KINDS) or alone or (leads and title.bare)):
        return True
    return label.has("other", "order") and leads and (alone or not bookable or title.row == 0)


def _titles(sheet: Sheet) -> Iterator[Title]:
    """Each cell that starts with the name of a kind of paper."""
    for cell in sheet.cells:
        if cell.row.index > 0 and DECIMALS.search(cell.row.text, cell.start):
            continue
        for part in re.split(r" - |[,;] |\. (?=[A-Z][a-z])", cell.text)[:3]:
            words = re.split(r"\S*\d", part, maxsplit=1)[0]
            if _is_title(label := read_label(words)):
                beside = cell.right is not None and any(map(str.isdigit, cell.right.text))
                numbered = words != part or label.has("number") or beside or part.endswith(":")
                yield Title(cell, label, bare=not numbered)


def _is_title(label: Label) -> bool:
    if label.has(*_IN_NO_TITLE) or (label.has("reference") and not label.has("other")):
        return False
    spare_words = 2 if label.has(*_KINDS) or label.text.isupper() else 0
    return label.has(*_KINDS, "order", "other") and label.unknown <= spare_words
