"""Puts the findings of a document's pages together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from emaos.documents import Page

from ..company import Company
from ..records import Finding, Invoice
from .currency import find_currency
from .dates import find_dates, scan_dates
from .figures import Role, scan_figures
from .lines import check_products, read_lines
from .number import find_number
from .owners import cells_of, place_seller, read_identifiers
from .parties import BUYING, find_parties
from .payment import find_due, find_reference
from .seller import find_seller
from .sheet import Sheet, Span
from .sums import Sums
from .till import is_from_till
from .titles import Title, find_kind, find_warnings
from .totals import find_totals

_PAGE_COUNT = re.compile(
    r"(?i)\b(?:page|seite|p[aá]gina|strona|sida|side) +\d{1,3}"
    r" *(?:of|von|sur|de|di|van|z|av|af|/) *(\d{1,3})\b"
)


@dataclass
class PageReading:
    invoice: Invoice
    """Less the fields that are in `findings`."""
    findings: dict[str, Finding]
    sheet: Sheet
    names_us: bool
    warnings: list[str]
    """Flags that hold whatever an embedded XML says."""


def read_pages(file: str, pages: list[Page], us: Company) -> PageReading:
    sheet = Sheet([page.text for page in pages])
    dates = scan_dates(sheet)
    date_spans = [printed.span for printed in dates]
    readings, signs = _read_amounts(sheet, date_spans)
    sums = readings[0] if readings else None
    at_till = sums is not None and is_from_till(sheet, sums)

    kind, title, open_kind = find_kind(sheet, at_till)
    invoice = Invoice(file=file, type=kind)
    invoice.source = "scan" if any(page.scanned for page in pages) else "text"
    if title:
        invoice.evidence["type"] = title.cell.row.evidence

    beside_total = (sums.total.sign, sums.total.span) if sums and sums.total.sign else None
    given_change = sums and any(
        f.role & Role.PAID and f.size > sums.total.size for f in sums.summary
    )
    # On the continent, a lone name and address at the top is as likely the buyer's.
    english = title is not None and not title.label.foreign
    logo = pages[0].has_artwork
    table = sums.table if sums else None
    alone = bool(at_till or given_change or kind == "receipt" or (english and not logo))
    parties = find_parties(sheet, table, us)
    seller, selling, buying = find_seller(sheet, table, parties, logo, alone, at_till)
    if buying:
        invoice.buyer, invoice.evidence["buyer"] = buying.name.text, buying.name.row.evidence

    others = [party for party in parties if party is buying or party.roles & BUYING]
    own = cells_of(sheet, [selling] if selling else [])
    theirs = cells_of(sheet, others) - own
    read_identifiers(invoice, sheet, theirs, us)
    countries, ours = place_seller(invoice, sheet, own, theirs, us)

    number, places = find_number(sheet, kind, title.cell if title else None, date_spans, at_till)
    issued, invoice.due_date = find_dates(sheet, dates, places, countries, at_till)
    for name, meaning in (("po_number", "po"), ("payment_reference", "remittance")):
        if span := find_reference(sheet, meaning):
            setattr(invoice, name, span.text)
            invoice.evidence[name] = span.row.evidence
    findings = {
        "seller": seller,
        "invoice_number": number,
        "issue_date": issued,
        "currency": find_currency(sheet, beside_total, signs, countries, ours),
        "total": _book_amounts(invoice, sheet, readings),
    }
    if not number.value and not number.doubt:
        invoice.notes.append("Nothing on this till receipt is labelled as its number.")
    open_sign = _open_sign(sheet, title, sums) if title and sums else None
    invoice.flags += filter(None, [open_kind, open_sign])
    invoice.flags += _check_pages(sheet, pages)
    only_receives = any(party.roles == {"us", "ship_to"} for party in parties)
    names_us = us.is_named_in(sheet.text) and not only_receives
    return PageReading(invoice, findings, sheet, names_us, list(find_warnings(sheet)))


def _read_amounts(sheet: Sheet, dates: list[Span]) -> tuple[list[Sums], set[str]]:
    """The readings of the amounts, and the currency signs beside them."""
    figures = scan_figures(sheet, dates, bare=False)
    readings = find_totals(sheet, figures)
    if not readings or readings[0].problems:
        bare = find_totals(sheet, scan_figures(sheet, dates, bare=True))
        if bare and (not bare[0].problems or (not readings and bare[0].total.role)):
            readings = bare
    return readings, {figure.sign for row in figures.values() for figure in row if figure.sign}


def _book_amounts(invoice: Invoice, sheet: Sheet, readings: list[Sums]) -> Finding:
    """Sets the net, tax, lines and what is due, and returns the total."""
    if not readings:
        return Finding(doubt="missing: no amount is printed")
    sums = readings[0]
    invoice.flags += sums.problems
    table = sums.table
    lines_negative = table is not None and table.sum < 0
    if (
        invoice.type != "credit_note"
        and sums.lines_add_up
        and lines_negative != (sums.total.value < 0)
    ):
        invoice.flags.append("sign: the lines and the total have opposite signs")
    if sums.total.value < 0 and invoice.type != "other":
        invoice.type = "credit_note"

    def signed(size: Decimal) -> Decimal:
        return -size if invoice.type == "credit_note" else size

    untaxed = sums.lines_add_up and not sums.taxes and not _mentions_included_tax(sheet)
    net = sums.stated_net if sums.problems else sums.printed_net
    if net := net or (sums.total if untaxed else None):
        invoice.net, invoice.evidence["net"] = signed(net.size), net.row.evidence
    whole = (f for f in sums.summary if f.role & Role.TAX and f.size == sums.tax)
    if tax := next(whole, None) or next(iter(sums.taxes), None):
        invoice.tax, invoice.evidence["tax"] = signed(sums.tax.quantize(tax.size)), tax.row.evidence
    invoice.taxes = [sums.explain(tax) for tax in sums.taxes]
    for part in invoice.taxes:
        part.amount, part.base = signed(part.amount), part.base and signed(part.base)
    if table:
        invoice.lines = read_lines(
            sheet, table, lambda value: signed(-value if lines_negative else value)
        )
        if sums.lines_add_up:
            invoice.flags += islice(check_products(table), 3)

    due, says_so = find_due(sums)
    if due is None:
        invoice.flags.append(
            f"due: after '{says_so.row.evidence.text}' it is not clear what is owed"
        )
    else:
        invoice.amount_due, invoice.evidence["amount_due"] = signed(due), says_so.row.evidence
    return sums.total.span.finding(signed(sums.total.size), next(iter(sums.problems), None))


def _mentions_included_tax(sheet: Sheet) -> bool:
    labels = (cell.label for cell in sheet.cells)
    return any(label.has("tax") and label.has("incl") for label in labels)


def _open_sign(sheet: Sheet, title: Title, sums: Sums) -> str | None:
    """Some titles do not say who owes whom, and then only a minus sign does."""
    if sums.total.value < 0:
        return None
    if title.label.has("credit") and title.row > sums.total.row.index:
        return f"sign: '{title.cell.text[:80]}' stands under the total, and may be no title"
    if title.label.has("correction"):
        return "sign: a correction with a positive total may be a charge or a credit"
    # German law gives this word to an invoice that the buyer writes, which is no credit.
    gutschrift = title.label.has("credit") and "gutschrift" in title.cell.text.lower()
    if gutschrift and not any(cell.label.has("invoice") for cell in sheet.cells):
        return "sign: a 'Gutschrift' that names no invoice may be self-billing, and no credit"
    return None


def _check_pages(sheet: Sheet, pages: list[Page]) -> Iterator[str]:
    counts = [int(count) for count in _PAGE_COUNT.findall(sheet.text)]
    # A text file may hold all its pages without a form feed between them.
    if (stated := max(counts, default=0)) > (len(pages) if len(pages) > 1 else len(counts)):
        yield f"pages: the document says that it has {stated} pages, and the file has {len(pages)}"
    for number, page in enumerate(pages, start=1):
        if page.scanned and not page.text.strip():
            yield f"pages: page {number} is a picture in which no text could be read"
