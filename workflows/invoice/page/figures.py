"""Finds the amounts on a page, exactly, and what each one's label calls it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Flag, auto
from itertools import combinations

from .currency import SIGN, SIGN_PATTERN, same_currency
from .sheet import Row, Sheet, Span
from .vocabulary import Label, read_label

_AMOUNT = re.compile(
    rf"""
    (?P<open>\()? (?P<minus>(?<![\w)])-|^-[ ])?
    (?: (?P<lead>{SIGN}) \.?[ ]? (?P<minus2>-[ ]?|\()? | (?<![\w.,/]) (?<!\w[-:']) )
    (?P<whole>  # 1.234.567, 12,34,567 or 1234567
        [1-9]\d?\d? (?P<group>[.,' ]) (?:\d\d(?P=group)){{0,3}} \d{{3}} (?:(?P=group)\d{{3}}){{0,3}}
        | \d{{1,12}} )
    (?: (?P<point>[.,]) (?P<cents>\d\d|--?) )?
    (?! [.,/:']?\d | [ ]?% | -\w )  # not a date, a time, a rate or a code
    (?P<close>\))? (?P<minus3>-(?!\w))?
    (?: [ ]? (?P<trail>{SIGN}) (?![ ]?\d+[.,]\d) )?
    (?P<credit>[ ]?C[Rr]\b)? (?P<close2>\))? (?![^\W\d_]{{2}})
    """,
    re.VERBOSE,
)
DECIMALS = re.compile(r"(?<![\d.,])\d[\d.,]*[.,]\d\d(?![.,/-]?\d)")
RATE = re.compile(r"(?<![\d.,])(\d\d?(?:[.,]\d{1,4})?) ?%")


class Role(Flag):
    NONE = 0
    TOTAL = auto()
    DUE = auto()
    SUBTOTAL = auto()
    NET = auto()
    TAX = auto()
    PAID = auto()
    CARRY = auto()
    ROUNDING = auto()
    DISCOUNT = auto()
    CHARGE = auto()
    SUMS = TOTAL | DUE | SUBTOTAL | NET | TAX


@dataclass(eq=False)
class Figure:
    span: Span
    value: Decimal
    sign: str | None
    """The currency sign beside it or in its label."""
    unspaced: Decimal
    """Its value if the "2" of "2 150.00" is a quantity and not thousands."""
    label: Label = field(default_factory=lambda: read_label(""))
    role: Role = Role.NONE
    own_label: bool = False

    @property
    def size(self) -> Decimal:
        return abs(self.value)

    @property
    def row(self) -> Row:
        return self.span.row


def scan_figures(sheet: Sheet, dates: list[Span], bare: bool) -> dict[Row, list[Figure]]:
    """An amount has decimals or a currency sign; with `bare`, a whole number will do."""
    points = Counter(match[0][-3] for _, match in sheet.find(DECIMALS))
    point = points.most_common(1)[0][0] if len(points) == 1 else None
    dated: dict[Row, list[Span]] = {}
    for span in dates:
        dated.setdefault(span.row, []).append(span)
    rows: dict[Row, list[Figure]] = {}
    for span, match in sheet.find(_AMOUNT):
        marked = match["cents"] or match["lead"] or match["trail"]
        misgrouped = match["group"] and match["group"] == (match["point"] or point)
        if misgrouped or any(span.overlaps(date) for date in dated.get(span.row, [])):
            continue
        if marked or (bare and not span.after and not match["whole"].startswith("0")):
            rows.setdefault(span.row, []).append(_figure(span, match))
    for figures in rows.values():
        _label_row(sheet, figures)
    return rows


def _figure(span: Span, match: re.Match[str]) -> Figure:
    cents = match["cents"] if (match["cents"] or "").isdigit() else "00"
    value = Decimal(f"{re.sub(r'[^0-9]', '', match['whole']) or 0}.{cents}")
    unspaced = value
    if match["group"] == " " and not match["lead"]:
        unspaced = Decimal(f"{''.join(match['whole'].split()[1:])}.{cents}")
    opened = match["open"] or match["minus2"] == "("
    bracketed = opened and (match["close"] or match["close2"]) and not span.after
    dashed = match["minus"] or match["minus3"] or "-" in (match["minus2"] or "")
    credited = match["credit"] or (span.right and span.right.text.upper() in ("CR", "-"))
    if value and (bracketed or dashed or credited):
        value, unspaced = -value, -unspaced
    return Figure(span, value, match["trail"] or match["lead"], unspaced)


def _label_row(sheet: Sheet, figures: list[Figure]) -> None:
    start, previous = 0, None
    opening = figures[0].row.cells[0].label
    for figure in figures:
        lead = figure.row.text[start : figure.span.start]
        if figure.sign in (None, "$") and (signs := SIGN_PATTERN.findall(lead)):
            figure.sign = signs[-1] if same_currency(figure.sign, signs[-1]) else figure.sign
        figure.label = _nearest_label(SIGN_PATTERN.sub("", lead))
        if role_of(figure.label) == Role.TAX and role_of(opening) & (Role.DISCOUNT | Role.CHARGE):
            figure.label = opening  # "Shipping   19% VAT   5.80"
        figure.role = role_of(figure.label)
        figure.own_label = bool(figure.role)
        if not figure.role and (len(figures) > 1 or not figure.label.unknown):
            heading = _heading(sheet, figure.span)
            if heading and role_of(heading) and not opening.has("early"):
                figure.role = role_of(heading)
                figure.label = figure.label if figure.label.unknown else heading
            elif previous and not figure.label.unknown:  # "VAT 19% on 100.00   19.00"
                figure.label, figure.role = previous.label, previous.role
        start, previous = figure.span.end, figure
    if len(figures) > 1 and figures[0].role and not any(f.own_label for f in figures[1:]):
        _label_columns(sheet, figures)
    if len(figures) == 2 and _is_tax_on(*figures):  # "Shipping VAT 20% on 5.00   1.00"
        figures[0].role, figures[1].role = Role.TAX | Role.NET, Role.TAX
    nets, totals = ([f.size for f in figures if f.role == role] for role in (Role.NET, Role.TOTAL))
    for figure in figures:
        if not figure.role and any(net + figure.size in totals for net in nets):
            figure.role = Role.TAX  # under a heading that we cannot read


def _is_tax_on(base: Figure, tax: Figure) -> bool:
    rates = RATE.findall(base.label.text) if base.label.has("tax") and not tax.own_label else []
    exact = (base.size * Decimal(rate.replace(",", ".")) / 100 for rate in rates)
    return any(amount and abs(amount - tax.size) < Decimal("0.01") for amount in exact)


def _label_columns(sheet: Sheet, figures: list[Figure]) -> None:
    """One label serves several amounts, as in "Total  100.00  19.00  119.00"."""
    for net, tax, total in combinations(figures[-5:], 3):
        if tax.size > net.size:
            net, tax = tax, net
        if net.size and net.size + tax.size == total.size:
            net.role, tax.role, total.role = Role.NET, Role.TAX, Role.TOTAL
            return
    if figures[0].role & Role.TAX and len(figures) == 2:
        max(figures, key=lambda figure: figure.size).role |= Role.NET


def _nearest_label(lead: str) -> Label:
    """The last words before an amount, passing over a rate or a code in a cell of its own."""
    text = ""
    for cell in reversed(re.split(r" {2,}", lead.strip())):
        text = f"{cell} {text}".strip()
        label = read_label(text)
        if label.unknown or role_of(label):
            break
    return read_label(text)


def _heading(sheet: Sheet, span: Span) -> Label | None:
    """The heading of a summary's column. The headings over the lines do not count."""
    for cell in sheet.above(span, 5):
        if not DECIMALS.search(cell.text) and re.search(
            r"[^\W\d]{2}", SIGN_PATTERN.sub("", cell.text)
        ):
            near = sheet.rows[max(cell.row.index - 2, 0) : min(cell.row.index + 3, span.row.index)]
            if (
                any(map(heads_lines, near))
                or DECIMALS.search(cell.row.text[cell.end :])
                or cell.label.unknown > 1
            ):
                return None
            return cell.label
    return None


def heads_lines(row: Row) -> bool:
    label = read_label(row.text)
    columns = label.meanings & {"description", "quantity", "price", "amount", "total", "net"}
    named = label.has("description", "quantity") and len(columns) > 1
    named = named and not row.cells[0].label.has("tax")
    prose = label.unknown > 2 * len(row.cells) + 1
    return (
        named and not prose and not DECIMALS.search(row.text) and not re.search(r": +\d", row.text)
    )


def role_of(label: Label) -> Role:
    if label.has("early", "registry", "number") or (label.has("quantity") and not label.has("tax")):
        return Role.NONE
    if label.has("carry"):
        return Role.CARRY
    if label.has("paid") and not label.has("due"):
        return Role.PAID
    if label.has("rounding"):
        return Role.TOTAL if label.has("total", "subtotal") else Role.ROUNDING
    if label.has("discount", "charge") and not label.has("subtotal", "incl", "excl", "due"):
        return Role.DISCOUNT if label.has("discount") else Role.CHARGE
    if label.has("charge") and not label.has("total", "subtotal"):
        return Role.CHARGE
    if label.has("excl", "net") and not label.has("due"):
        return Role.NET
    if label.has("tax") and label.has("incl"):  # "Total incl. VAT", but "Total includes VAT of"
        return Role.TAX | (Role.SUBTOTAL if label.has("subtotal") else Role.TOTAL)
    if label.has("gross"):
        return Role.TOTAL
    if label.has("tax"):
        return Role.TAX
    if label.has("subtotal"):
        return Role.SUBTOTAL
    if label.has("due"):
        return Role.DUE | (Role.TOTAL if label.has("total") else Role.NONE)
    return Role.TOTAL if label.has("total") else Role.NONE
