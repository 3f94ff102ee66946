"""Tells a document's own number from all the other numbers on it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, auto

from ..records import Finding, Kind
from .figures import DECIMALS
from .sheet import Sheet, Span
from .vocabulary import Label, read_label

NEAR_TITLE = 5
_OWN_TITLES: dict[Kind | None, tuple[str, ...]] = {
    "credit_note": ("credit",),
    "receipt": ("receipt",),
    "other": ("other", "order"),
}
_OTHER_NUMBERS = (
    "number", "order", "reference", "registry", "bank", "contact", "tax", "page", "buyer", "date",
)  # fmt: skip
_PAGE_OR_PHONE = re.compile(r"\d \d|^\d(?:/\d)?$|^\d{3}[.-]\d{3}[.-]\d{4}$")
_IN_ADDRESS = re.compile(r"(?:[,.]| &).*[^\W\d]{3}")  # "No. 3 & 5, Mill Lane"
_PART = r"[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?"
_HAS_DIGIT = r"(?=[\w./-]*\d)"
# "INV-7", and also "FV 2026/7" and "2026 - 007".
_NUMBER = re.compile(
    rf"(?<![\w/(-])(?:(?<=: )[A-Za-z]{{1,5}}#)?"
    rf"(?:(?!N[ORº]\b|ID\b|VAT\b|BILL\b|NOTE\b|MEMO\b)[A-Z]{{1,4}} )?"
    rf"(?:(?<=[Nn][OoRr]\.)|(?<!\.))(?![Nn][OoRr]\.){_HAS_DIGIT}{_PART}"
    rf"(?:(?: | ?[/-] ?){_HAS_DIGIT}{_PART})*"
)


class Rank(IntEnum):
    """How plainly a number is the document's own. Up to NUMBER, that is proof."""

    CALLED = auto()  # "Invoice no. 7"
    QUALIFIED = auto()  # "Cash invoice no. 7"
    BY_TITLE = auto()  # beside or under "Invoice"
    NUMBER = auto()  # "No. 7"
    MENTIONED = auto()
    SHAPED = auto()  # "AB-1234"
    UNLABELLED = auto()
    OTHER = auto()  # "Order no. 7"
    NEVER = auto()


def find_number(
    sheet: Sheet, kind: Kind | None, title: Span | None, dates: list[Span], at_till: bool
) -> tuple[Finding, list[Span]]:
    """The number, and the places where it is printed."""
    ranked = sorted(
        ((_rank(sheet, span, kind), span) for span in _numbers(sheet, dates)),
        key=lambda entry: entry[0],
    )
    if at_till and (not ranked or ranked[0][0] > Rank.MENTIONED):
        return Finding(), []  # it is paid, and needs none
    if not ranked or ranked[0][0] == Rank.NEVER:
        return Finding(doubt="missing: no invoice number is printed"), []
    rank, first = ranked[0]

    def by_title(span: Span) -> bool:
        """A bare "No. 7" may as well be a house or an article."""
        near = title is not None and abs(span.row.index - title.row.index) <= NEAR_TITLE
        return near and not re.match(r",| &", span.after)

    priced = (row.index for row in sheet.rows[first.row.index :] if DECIMALS.search(row.text))
    amounts_from = next(priced, len(sheet.rows))
    spans: dict[str, Span] = {}
    for its_rank, span in ranked:
        # A plainer label far down the page may have been slipped in, so it silences no rival.
        far_above = span.row.index < first.row.index - NEAR_TITLE and by_title(span)
        if rank < its_rank == Rank.BY_TITLE and span.row.index > amounts_from:
            continue  # a card's slip, under the amounts, has a "document no." of its own
        if its_rank <= max(rank, Rank.BY_TITLE) or (its_rank == Rank.NUMBER and far_above):
            spans.setdefault(span.text, span)
    doubt = None
    if rank > Rank.NUMBER or (rank == Rank.NUMBER and not by_title(first)):
        doubt = "number: nothing is labelled as the invoice number"
    elif len(spans) > 1:
        doubt = f"number: {' and '.join(list(spans)[:3])} are each called the invoice number"
    elif _may_run_on(first):
        doubt = f"number: it is not clear where {first.text} starts and ends"
    places = [span for _, span in ranked if span.text == first.text]
    return first.finding(first.text, doubt), places


def _may_run_on(number: Span) -> bool:
    prefix = re.search(
        r"(?i)(?:\w ?[:#]|\b(?:no|nr|number)\.?) (?!no|nr|is )[^\W\d]+ ?[/-]? $", number.before
    )
    suffix = re.match(r"\S\w| [A-Z]{1,3}$| ?[/-] ?[A-Z]{1,4}$", number.after)
    glued = re.search(r"[^\s:.#(°]$|[:.] *[^\s:.]+#$", number.before)
    return bool(prefix or glued or suffix or re.search(r"\d \d\d?$", number.text))


def _numbers(sheet: Sheet, dates: list[Span]) -> Iterator[Span]:
    dates_in = defaultdict(list)
    for span in dates:
        left = span.left.text if span.left and not re.search(r"\d", span.left.text) else ""
        label = read_label(span.before or left)
        # After "Invoice no.", what looks like a date is the number.
        if not label.has("number") or label.has("date", "dated") or re.search(r"\d", span.before):
            dates_in[span.cell].append(span)
    for piece in (piece for cell in sheet.cells for piece in _between(cell, dates_in[cell])):
        for span, _ in piece.find(_NUMBER):
            if not re.match(r",\d| ?%|:\d", span.row.text[span.end :]):
                yield span


def _between(cell: Span, dates: list[Span]) -> Iterator[Span]:
    start = cell.start
    for date in dates:
        yield Span(cell.row, start, date.start)
        start = date.end
    yield Span(cell.row, start, cell.end)


def _rank(sheet: Sheet, span: Span, kind: Kind | None) -> Rank:
    if re.fullmatch(r"[\d ,.]*[.,]\d\d", span.text):
        return Rank.NEVER
    for label in _labels(sheet, span):
        if rank := _label_rank(label, span, kind):
            return rank
    if re.fullmatch(r"[A-Z]{1,5}[-/]?\d[\w/-]{3,}", span.text) or span.before.endswith("#"):
        return Rank.SHAPED
    return Rank.UNLABELLED if len(span.text) > 3 and not span.after else Rank.NEVER


def _labels(sheet: Sheet, span: Span) -> list[Label]:
    if not span.before:
        return [] if re.match(r" [^\W\d]{3}", span.after) else list(sheet.labels(span))
    # The label starts after the value before it, but "Invoice (380) No." is one label.
    own = read_label(re.split(r"(?<!\()\b\d\S* | - |[,;] ", span.before)[-1])
    left = span.left if own.meanings <= {"number"} and not own.unknown else None
    if left and left.label.meanings and not re.search(r"\d$|: *\w", left.text):
        return [read_label(f"{left.text} {own.text}"), own]
    return [own]


def _label_rank(label: Label, span: Span, kind: Kind | None) -> Rank | None:
    """None for a label that says nothing about numbers."""
    own = _OWN_TITLES.get(kind, ("invoice", "self_billed"))
    harmless = {"number", "invoice", "receipt", "document", "tax", "dated", "correction", *own}
    harmless |= {"credit"} if kind == "self_billed_invoice" else set()
    if label.has(*own) and label.meanings <= harmless:
        if label.unknown > 2:
            return None
        if label.has("number"):
            return Rank.QUALIFIED if label.unknown else Rank.CALLED
        if label.unknown or _PAGE_OR_PHONE.search(span.text):
            return Rank.MENTIONED
        return Rank.CALLED if span.before else Rank.BY_TITLE
    if label.is_only("number") and label.meanings <= {"number", "document"}:
        if label.has("document"):
            return Rank.BY_TITLE
        if re.match(r"(?i)no\b", span.cell.text) and _IN_ADDRESS.match(span.after):
            return Rank.NEVER
        in_lines = not span.before and DECIMALS.search(span.row.text)
        plain = kind and not in_lines and label.text.strip() != "ID"
        return Rank.NUMBER if plain else Rank.MENTIONED
    if label.is_only("invoice", "receipt") and label.meanings <= {"invoice", "receipt", "number"}:
        return Rank.NUMBER if kind == "invoice" and label.has("number") else Rank.MENTIONED
    if label.has("order", "reference") and len(span.text) > 3:
        return Rank.OTHER
    return Rank.NEVER if label.has(*_OTHER_NUMBERS) else None
