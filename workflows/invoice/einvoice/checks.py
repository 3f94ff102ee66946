"""What must hold in an e-invoice of any format."""

from collections.abc import Iterator
from decimal import Decimal

from ..records import Invoice

CENT = Decimal("0.01")
_REQUIRED = ("seller", "invoice_number", "issue_date", "currency", "total")


def check(invoice: Invoice) -> Iterator[str]:
    for name in (name for name in _REQUIRED if getattr(invoice, name) is None):
        if printed := invoice.evidence.get(name):
            yield f"impossible_date: there is no such day as {printed.text[:60]}"
        else:
            yield f"missing: the e-invoice has no {name.replace('_', ' ')}"
    net, tax, total = invoice.net, invoice.tax or 0, invoice.total
    if invoice.type == "credit_note" and (total or 0) < 0:
        yield "sign: a credit note with negative amounts may be a charge or a credit"
    if total is not None and net is None:
        yield f"sums: there is no net and tax that add up to {total}"
    elif total is not None and net is not None and abs(net + tax - total) > CENT:
        yield f"sums: net {net} and tax {tax} do not make the total {total}"
    if invoice.taxes and (parts := sum(part.amount for part in invoice.taxes)) != tax:
        yield f"tax: the taxes by rate add up to {parts}, not {tax}"
    is_whole = tax % 1 == 0 and (total or 0) % 1 == 0  # As forints and yen are rounded.
    slack = max(rounding_of_lines(invoice), Decimal("0.5") * is_whole)
    for part in invoice.taxes:
        if part.rate and part.base and abs(part.base * part.rate / 100 - part.amount) > slack:
            yield f"tax: {part.amount} is not {part.rate}% of {part.base}"


def check_lines(lines: Decimal, net: Decimal | None, slack: Decimal = Decimal(0)) -> Iterator[str]:
    if net is not None and abs(lines - net) > slack:
        yield f"lines: the lines, charges and allowances add up to {lines}, not {net}"


def rounding_of_lines(invoice: Invoice) -> Decimal:
    return CENT * max(3, len(invoice.lines) // 2)
