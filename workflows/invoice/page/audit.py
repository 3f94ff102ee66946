"""Everything that speaks against one reading of a document's amounts."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate

from .currency import same_currency
from .figures import Figure, Role
from .lines import CENT, Table
from .sums import Sums, stated_rates, subset_sums


def audit(sums: Sums, changes: list[Figure]) -> Iterator[str]:
    """`changes` are the discounts and charges printed after the lines."""
    total = sums.total
    if not total.role & (Role.TOTAL | Role.DUE):
        yield "total: no amount is labelled as the total"
    if not sums.lines_add_up:
        if sums.table:
            yield _lines_problem(sums, sums.table)
        elif not sums.adds_up:
            yield f"sums: there are no lines, and no net and tax, that add up to {total.size}"
    elif not total.role & Role.TOTAL and not all(figure.role for figure in sums.adjustments):
        yield f"total: {total.size} may include amounts that are not this invoice's"

    entries = sums.table.entries if sums.table and sums.lines_add_up else []
    terms = [*(figure for figure, _ in entries), *sums.taxes]
    if other := next((f.sign for f in terms if not same_currency(f.sign, total.sign)), None):
        yield f"currency: amounts in {other} add up to a total in {total.sign}"

    taxes = [sums.explain(tax) for tax in sums.taxes]
    proved_by_sum = sums.adds_up or (sums.lines_add_up and not sums.inclusive)
    for figure, tax in zip(sums.taxes, taxes, strict=True):
        if tax.base is None and stated_rates(figure):
            yield f"tax: {tax.amount} is not {tax.rate}% of any amount on the page"
        elif tax.base is None and not proved_by_sum:
            yield f"tax: nothing bears out a tax of {tax.amount}"

    taxed = sum(tax.base + tax.amount for tax in taxes if tax.base)
    if taxed and not proved_by_sum and not sums.zero_tax and abs(taxed - total.size) > 1:
        yield f"tax: the taxes that were found cover only {taxed} of {total.size}"
    if not taxes and (unnamed := next(_like_tax(sums), None)):
        yield f"tax: {_quote(unnamed)} may be a tax"

    # It may as well be a tax, unless the page counts it in the net or taxes it.
    unknown = next((figure for figure in sums.adjustments if not figure.role), None)
    if unknown and not sums.printed_net and sum(tax.base or 0 for tax in taxes) != sums.net:
        yield f"sums: {_quote(unknown)} may be a charge or a tax"

    if left_out := next(_left_out(sums, changes), None):
        yield f"sums: {_quote(left_out)} is not part of the total {total.size}"
    bases = {tax.base + part for tax in taxes if tax.base for part in (0, tax.amount)}
    if stray := next(_unexplained(sums, bases), None):
        with_tax = f" with tax of {sums.tax}" if sums.taxes else ""
        yield f"sums: {_quote(stray)} does not fit a total of {total.size}{with_tax}"


def _like_tax(sums: Sums) -> Iterator[Figure]:
    """The amounts without a known label that are a printed rate of the rest of the total."""
    rates = {rate for figure in sums.summary for rate in stated_rates(figure) if rate}
    for figure in (figure for figure in sums.summary if figure.size and not figure.role):
        rest = sums.total.size - figure.size
        if any(abs(rest * rate / 100 - figure.size) <= 2 * CENT for rate in rates):
            yield figure


def _left_out(sums: Sums, changes: list[Figure]) -> Iterator[Figure]:
    """The discounts and charges that are printed with the sums and do not count in them."""
    lines = [abs(value) for _, value in sums.table.entries] if sums.table else []
    used = set(subset_sums(sums.adjustments, _size))
    if len(lines) > 1 or sums.adds_up:
        used |= {sums.total.size, sums.net, sums.tax}
    rows = {f.row for f in sums.summary if f.size in used or f.role & Role.SUMS}
    for figure in changes:
        above_total = figure.row.index < sums.total.row.index
        on_top = figure.role & Role.CHARGE and not figure.label.unknown and figure.size not in lines
        if (above_total or on_top) and figure.row not in rows and not figure.span.after:
            yield figure


def _unexplained(sums: Sums, bases: set[Decimal]) -> Iterator[Figure]:
    """The amounts that are labelled as sums, and are no sum that this reading has."""
    total, table = sums.total.size, sums.table
    stages = {Decimal(0), total, total - sums.rounding, sums.net}
    parts = set(bases)
    if table and sums.lines_add_up:
        stages |= {abs(table.sum) + change for change in subset_sums(sums.adjustments, _effect)}
        parts |= table.partial_sums
    nets = [figure for figure in sums.summary if figure.role & Role.NET and figure.size < sums.net]
    parts |= set(map(_size, subset_sums(nets, _size).get(sums.net, ())))
    taxes = {Decimal(0), sums.tax, *map(_size, sums.taxes)}
    tax_rows = {f.row for f in sums.summary if f.role & Role.TAX and f.size in taxes}
    owed = _owed(sums)

    for figure in (figure for figure in sums.summary if figure.role & Role.SUMS):
        size, role, row = figure.size, figure.role, figure.row
        among_lines = table is not None and row.index <= table.end
        under_a_line = table and sums.lines_add_up and among_lines and row.index > table.start
        denies_tax = role == Role.NET and size == total and sums.taxes and not among_lines
        shares_label = not figure.own_label or (role == Role.TAX and size > sums.tax)
        beside_tax = row in tax_rows and row is not sums.total.row and shares_label
        only_base = role == Role.NET and [tax.row for tax in sums.taxes] == [row]
        if denies_tax or not (
            (role & Role.TAX and size in taxes)
            or ((role & ~Role.TAX or sums.adds_up) and size in stages)
            or (role & (Role.NET | Role.SUBTOTAL) and size in parts)
            or (role & Role.TOTAL and size in (parts if among_lines else bases))
            or (role & Role.DUE and size in owed)
            or (beside_tax and not only_base)
            or (under_a_line and role == Role.NET and len(row.cells) > 2)
            or (under_a_line and figure.label.has("price"))
            or (under_a_line and role & Role.TAX and figure.label.unknown)
            or not same_currency(figure.sign, sums.total.sign)
        ):
            yield figure


def _owed(sums: Sums) -> set[Decimal]:
    """What can be left to pay, after payments and with an earlier balance."""
    deductions = [f for f in sums.summary if f.role & Role.PAID or (not f.role and f.value < 0)]
    payments = list(subset_sums(deductions, _size))
    return {abs(sums.total.size - paid + earlier) for paid in payments for earlier in payments[:16]}


def _lines_problem(sums: Sums, table: Table) -> str:
    lines, net = abs(table.sum), sums.stated_net
    if net and net.size == lines and not sums.adds_up:
        return f"sums: {net.size} and tax of {sums.tax} do not make the total {sums.total.size}"
    problem = f"lines: the lines found add up to {lines}, not {sums.net}"
    running = {abs(amount) for amount in accumulate(value for _, value in table.entries)}
    carries = (f for f in sums.summary if f.role & Role.CARRY and f.size not in running)
    if carry := next(carries, None):
        return f"{problem}; they first differ from the carry-over on page {carry.row.page}"
    return problem


def _size(figure: Figure) -> Decimal:
    return figure.size


def _effect(figure: Figure) -> Decimal:
    return -figure.size if figure.role & Role.DISCOUNT else figure.size


def _quote(figure: Figure) -> str:
    return f"'{figure.label.text[-60:]} {figure.span.text}' on page {figure.row.page}"
