"""The model's reading: each value found on the page, and put in the ledger's form."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, get_args

from .page.currency import codes_meant, names_in
from .page.dates import Printed, scan_dates
from .page.figures import Figure, scan_figures
from .page.sheet import Row, Sheet
from .page.vocabulary import read_label, squeeze
from .records import ZERO, Evidence, Kind

_LEDGER_AMOUNT = re.compile(r"-?\d{1,15}(?:\.\d\d?)?")
_NOTHING = ("", "null", "none", "na", "unknown")
_KINDS: dict[str, Kind] = {
    "other": "other",
    "order": "other",
    "self_billed": "self_billed_invoice",
    "credit": "credit_note",
    "invoice": "invoice",
    "receipt": "receipt",
}


@dataclass
class Claim:
    text: str
    values: list[Any]
    """All that the text can mean, the likeliest first. Amounts have no sign."""
    evidence: Evidence | None
    """None if the page does not have it."""


class Answer:
    def __init__(self, answer: object, pages: list[str]) -> None:
        given = answer if isinstance(answer, dict) else {}
        self._sheet = Sheet(pages)
        self.claims = {
            name: read(self, " ".join(text.split()))
            for name, read in _READERS.items()
            if isinstance(text := given.get(name), str) and squeeze(text) not in _NOTHING
        }

    def found(self, name: str) -> Claim | None:
        claim = self.claims.get(name)
        return claim if claim and claim.evidence else None

    @cached_property
    def _dates(self) -> list[Printed]:
        return scan_dates(self._sheet)

    @cached_property
    def _figures(self) -> list[Figure]:
        return _figures_in(self._sheet, self._dates)

    @cached_property
    def _rows(self) -> list[tuple[Row, str]]:
        return [(row, squeeze(row.text)) for row in self._sheet.rows]

    def _words(self, text: str) -> Claim:
        """A name may run over two rows, with another column between its parts."""
        whole, words = squeeze(text), list(filter(None, map(squeeze, text.split())))
        row = next((row for row, plain in self._rows if whole in plain), None)
        pairs = zip(self._rows, self._rows[1:], strict=False)
        split = (one for (one, a), (_, b) in pairs if all(w in a or w in b for w in words))
        row = row or (next(split, None) if len(words) > 1 else None)
        return Claim(text, [text], row.evidence if row else None)

    def _code(self, text: str) -> Claim:
        """Without the label that a model may copy with it."""
        label, _, rest = re.sub(r"(?<=[#:])", " ", text, count=1).rpartition(" ")
        if not (rest and read_label(label).is_only("number", "invoice", "order", "reference")):
            return self._words(text)
        meant = [rest, text] if read_label(label).has("number") else [text, rest]  # As "INV 7".
        return Claim(text, meant, self._words(rest).evidence)

    def _date(self, text: str) -> Claim:
        days: list[date] = [d for p in scan_dates(Sheet([text])) for d in p.readings.values()]
        place = next((p for p in self._dates if set(p.readings.values()) & set(days)), None)
        return Claim(text, days, place.span.row.evidence if place else None)

    def _amount(self, text: str) -> Claim:
        if _LEDGER_AMOUNT.fullmatch(text):
            sizes = [abs(Decimal(text)) + ZERO]
        else:
            sizes = [figure.size for figure in _figures_in(Sheet([text]), [])[-1:]]
        places = [figure for figure in self._figures if figure.size in sizes]
        place = max(places, key=lambda figure: (bool(figure.role), figure.row.index), default=None)
        return Claim(text, sizes, place.row.evidence if place else None)

    def _currency(self, text: str) -> Claim:
        codes = codes_meant(text)
        rows = (row for row in self._sheet.rows if set(codes) & set(names_in(row.text)))
        return Claim(text, codes, next((row.evidence for row in rows), None))

    def _type(self, text: str) -> Claim:
        label, exact = read_label(text), text.lower().replace(" ", "_")
        kinds = [exact] if exact in get_args(Kind) else []
        kinds += [kind for meaning, kind in _KINDS.items() if label.has(meaning)]
        return Claim(text, kinds[:1], None)


def _figures_in(sheet: Sheet, dates: list[Printed]) -> list[Figure]:
    rows = scan_figures(sheet, [printed.span for printed in dates], bare=True)
    return [figure for row in rows.values() for figure in row]


_READERS: dict[str, Callable[[Answer, str], Claim]] = {
    "type": Answer._type,
    "currency": Answer._currency,
    **dict.fromkeys(("seller", "buyer"), Answer._words),
    **dict.fromkeys(("invoice_number", "po_number", "payment_reference"), Answer._code),
    **dict.fromkeys(("issue_date", "due_date"), Answer._date),
    **dict.fromkeys(("net", "tax", "total", "amount_due"), Answer._amount),
}
