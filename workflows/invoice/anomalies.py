"""Compares each document with the calendar, with its batch and with the tenant's history."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from statistics import median
from typing import Any, Protocol

from stdnum import iban

from .page.names import name_key
from .page.vocabulary import squeeze
from .records import Invoice

FORMAT = 1
EARLIEST = date(1990, 1, 1)
DATED_AHEAD = timedelta(days=7)
USUAL_AFTER = 3
UNUSUAL_FACTOR = 5


class Store(Protocol):
    """The part of `ToolContext.store` that is used here."""

    def get(self, key: str) -> Any: ...
    def put(self, key: str, value: Any) -> None: ...
    def add(self, key: str, value: Any) -> Any: ...
    def items(self, prefix: str) -> list[tuple[str, Any]]: ...


def check_dates(invoice: Invoice, today: date) -> Iterator[str]:
    issued, due = invoice.issue_date, invoice.due_date
    if issued and issued > today + DATED_AHEAD:
        yield f"impossible_date: {issued} is in the future"
    elif issued and issued < EARLIEST:
        yield f"impossible_date: {issued} is before {EARLIEST.year}"
    elif issued and due and due < issued:
        yield f"impossible_date: it is due on {due}, before it was issued on {issued}"


@dataclass
class History:
    """What the tenant has seen of each seller. Checking a batch twice gives the same flags."""

    store: Store
    run_id: str
    confirmed_ibans: list[str]

    def check(self, batch: list[Invoice], complete: bool) -> None:
        """Flags the batch's anomalies, and remembers it. `complete` is the run's outcome."""
        sellers: dict[str, list[tuple[int, Invoice]]] = {}
        for index, invoice in enumerate(batch):
            if invoice.seller and invoice.type != "other":
                sellers.setdefault(_digest(name_key(invoice.seller)), []).append((index, invoice))
        for seller, entries in sellers.items():
            invoices = [invoice for _, invoice in entries]
            totals, accounts = self._totals(seller, invoices), self._accounts(seller, invoices)
            for index, invoice in entries:
                invoice.flags += _check_bank(invoice, accounts)
                invoice.flags += _check_amount(invoice, totals)
                self._check_duplicate(seller, index, invoice, complete)

    def _check_duplicate(self, seller: str, index: int, invoice: Invoice, complete: bool) -> None:
        key = f"invoice/{seller}/documents/{_identity(invoice)}"
        ours = {
            "format": FORMAT,
            "run": self.run_id,
            "index": index,
            "file": invoice.file,
            "sha256": invoice.sha256,
            "currency": invoice.currency,
            "total": str(invoice.total or 0),
            "accepted": not invoice.flags,
            "complete": complete,
        }
        first = self.store.add(key, ours)
        same_run = first["run"] == self.run_id
        rerun = not same_run and first["sha256"] == invoice.sha256
        if (same_run and first["index"] == index) or (
            rerun and not (first["accepted"] and first["complete"])
        ):
            if first != ours:
                self.store.put(key, ours)
            if rerun and first["accepted"]:
                invoice.notes.append(
                    f"Run {first['run']}, which was partial, also accepted this file."
                )
        else:
            where = "in this batch" if same_run else f"in run {first['run']}"
            what = "number" if invoice.invoice_number else "date and total"
            invoice.flags.append(f"duplicate: same seller and {what} as {first['file']} {where}")

    def _accounts(self, seller: str, batch: list[Invoice]) -> list[str]:
        """The accounts on a seller's first document are known. Later ones must be confirmed."""
        paying = [invoice for invoice in batch if _valid_ibans(invoice)]
        if not paying:
            return []
        # A forger chooses the date, so the earliest document and the first must agree.
        earliest = min(paying, key=lambda invoice: invoice.issue_date or date.max)
        first = [number for number in _valid_ibans(paying[0]) if number in earliest.ibans]
        key = f"invoice/{seller}/accounts"
        known: list[str] = self.store.add(key, {"format": FORMAT, "ibans": first})["ibans"]
        printed = {number for invoice in paying for number in invoice.ibans}
        if confirmed := (set(map(iban.compact, self.confirmed_ibans)) & printed) - set(known):
            known = known + sorted(confirmed)
            self.store.put(key, {"format": FORMAT, "ibans": known})
        return known

    def _totals(self, seller: str, batch: list[Invoice]) -> dict[str | None, dict[str, Decimal]]:
        """The seller's totals by currency and document."""
        totals: dict[str | None, dict[str, Decimal]] = {}
        for key, seen in self.store.items(f"invoice/{seller}/documents/"):
            totals.setdefault(seen["currency"], {})[key.rpartition("/")[2]] = Decimal(seen["total"])
        for invoice in batch:
            totals.setdefault(invoice.currency, {})[_identity(invoice)] = invoice.total or Decimal(
                0
            )
        return totals


def _valid_ibans(invoice: Invoice) -> list[str]:
    return [number for number in invoice.ibans if iban.is_valid(number, check_country=False)]


def _check_bank(invoice: Invoice, known: list[str]) -> Iterator[str]:
    usual = f"who had {known[0]}" if known else "whose documents disagree"
    for number in _valid_ibans(invoice):
        if number not in known:
            yield f"changed_bank_details: IBAN {number} is new for this seller, {usual}"


def _check_amount(invoice: Invoice, totals: dict[str | None, dict[str, Decimal]]) -> Iterator[str]:
    own = _identity(invoice)
    others = [total for key, total in totals[invoice.currency].items() if key != own and total > 0]
    if invoice.total and len(others) >= USUAL_AFTER:
        usual = median(others)
        if abs(invoice.total) > UNUSUAL_FACTOR * usual:
            yield f"unusual_amount: {invoice.total}, where this seller's usual total is {usual:.2f}"


def _identity(invoice: Invoice) -> str:
    number = squeeze(invoice.invoice_number or f"{invoice.issue_date} {invoice.total}")
    return _digest(f"{invoice.type == 'credit_note'} {number.lstrip('0')}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
