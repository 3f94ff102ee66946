"""The ledger, for a person and for the books. Whatever a document said stays text in both."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from pydantic import BaseModel
from xlsxwriter import Workbook

from ..markdown import literal
from .records import Invoice

COLUMNS = (
    "file", "verdict", "type", "seller", "invoice_number", "issue_date", "due_date", "currency",
    "net", "tax", "total", "tax_ids", "ibans", "flags",
    "amount_due", "po_number", "payment_reference", "accounts",
)  # fmt: skip


class Totals(BaseModel):
    currency: str | None
    accepted: Decimal = Decimal("0.00")
    review: Decimal = Decimal("0.00")
    """As read, so not to be booked unseen."""


def totals_by_currency(invoices: list[Invoice]) -> list[Totals]:
    totals: dict[str | None, Totals] = {}
    for invoice in invoices:
        if invoice.total is not None and invoice.type != "other":
            entry = totals.setdefault(invoice.currency, Totals(currency=invoice.currency))
            if invoice.verdict == "accepted":
                entry.accepted += invoice.total
            else:
                entry.review += invoice.total
    return sorted(totals.values(), key=lambda entry: entry.currency or "~")


def markdown(invoices: list[Invoice]) -> str:
    counts = Counter(invoice.verdict for invoice in invoices)
    parts = [
        "# Invoices",
        f"{counts['accepted']} accepted, {counts['review']} to review, {counts['unread']} unread.",
    ]
    ledger = [
        (i.file, i.verdict, i.seller, i.invoice_number, i.issue_date, i.total, i.currency)
        for i in invoices
    ]
    parts.append(
        _table(("File", "Verdict", "Seller", "Number", "Date", "Total", "Currency"), ledger)
    )
    if totals := [(t.currency, t.accepted, t.review) for t in totals_by_currency(invoices)]:
        parts += ["## Totals", _table(("Currency", "Accepted", "To review"), totals)]
    for heading, field in (("To check", "flags"), ("Notes", "notes")):
        items = [
            "\n".join(
                [f"- **{literal(i.file)}**", *(f"  - {literal(x)}" for x in getattr(i, field))]
            )
            for i in invoices
            if getattr(i, field)
        ]
        if items:
            parts += [f"## {heading}", "\n".join(items)]
    return "\n\n".join(parts) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    rule = [
        "--:" if heading in ("Total", "Accepted", "To review") else "---" for heading in headings
    ]
    lines = [headings, rule, *([literal(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _rows(invoices: list[Invoice]) -> list[Sequence[str | Decimal | date | None]]:
    rows = ([getattr(invoice, column) for column in COLUMNS] for invoice in invoices)
    return [COLUMNS, *(["; ".join(v) if isinstance(v, list) else v for v in row] for row in rows)]


def to_csv(invoices: list[Invoice]) -> bytes:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [re.sub(r"^(?=[=+\-@\t\r])", "'", v) if isinstance(v, str) else v for v in row]
        for row in _rows(invoices)
    )
    return out.getvalue().encode("utf-8-sig")


def to_xlsx(invoices: list[Invoice]) -> bytes:
    out = io.BytesIO()
    with Workbook(out, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet, money = book.add_worksheet("Ledger"), book.add_format({"num_format": "#,##0.00"})
        for y, row in enumerate(_rows(invoices)):
            for x, value in enumerate(row):
                if isinstance(value, str):
                    sheet.write_string(y, x, value)
                else:
                    sheet.write(y, x, value, money if isinstance(value, Decimal) else None)
        sheet.freeze_panes(1, 1)
        sheet.autofit()
    return out.getvalue()
