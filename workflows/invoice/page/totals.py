"""Finds the net, tax and total that the document's own arithmetic bears out.

Every reading of the lines is tried against every reading of the summary. A reading is proved when
the lines lead to its total and it leaves no labelled amount on any page unexplained.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from .audit import audit
from .figures import Figure, Role
from .lines import Table, find_tables
from .sheet import Row, Sheet
from .sums import Sums, subset_sums

MOST_TOTALS = 8


def find_totals(sheet: Sheet, figures: dict[Row, list[Figure]]) -> list[Sums]:
    """One reading for each amount that could be the total, the best first."""
    everything = [figure for row in figures.values() for figure in row]
    tables = list(find_tables(sheet, figures))
    readings = [reading for table in tables for reading in _through(table, everything)]
    readings += _without_lines(tables[0] if tables else None, everything)
    best: dict[Decimal, Sums] = {}
    for reading in sorted(readings, key=_merit):
        best.setdefault(reading.total.size, reading)
    ranked = list(best.values())
    if len(ranked) > 1 and not ranked[1].problems:
        rivals = f"{ranked[0].total.size} and {ranked[1].total.size}"
        ranked[0].problems.append(f"total: the sums bear out both {rivals}")
    return ranked


def _merit(sums: Sums) -> tuple[object, ...]:
    called_total = bool(sums.total.role & (Role.TOTAL | Role.DUE))
    return (
        bool(sums.problems),
        not called_total,
        not sums.total.own_label and not sums.lines_add_up,  # one row of a table of taxes
        not sums.adds_up,
        not sums.lines_add_up,
        len(sums.problems) if sums.adds_up or sums.lines_add_up else 0,
        sums.total.label.unknown > 2,
        -sums.total.size,
        not sums.taxes,
        sum(not figure.role for figure in sums.adjustments),
    )


def _summaries(summary: list[Figure], everything: list[Figure]) -> Iterator[Sums]:
    """Each choice of total, taxes and rounding."""
    called = [f for f in summary if f.role & (Role.TOTAL | Role.DUE)]
    called += [f for f in summary if f.role & (Role.SUBTOTAL | Role.NET | Role.PAID)][-2:]
    totals: dict[Decimal, Figure] = {}
    for figure in sorted(called or everything, key=_plainness):
        totals.setdefault(figure.size, figure)
    largest = sorted(totals, reverse=True)[:MOST_TOTALS]
    roundings = [f.size for f in summary if f.role & Role.ROUNDING and 0 < f.size < 1][:1]
    for total in (totals[size] for size in largest):
        taxes = [f for f in summary if f.role & Role.TAX and 0 < f.size < total.size / 2]
        for _, parts in subset_sums(taxes, lambda figure: figure.size).items():
            sizes = [part.size for part in parts]
            if len(sizes) > 2 and 2 * max(sizes) == sum(sizes):
                continue  # the taxes, and their sum once more
            for rounding in (Decimal(0), *roundings, *(-size for size in roundings)):
                yield Sums(total, list(parts), rounding, summary)


def _plainness(figure: Figure) -> tuple[object, ...]:
    role = figure.role
    return (not role & Role.TOTAL, not role & Role.DUE, figure.label.unknown, not figure.sign)


def _through(table: Table, everything: list[Figure]) -> Iterator[Sums]:
    """The readings whose total follows from this table."""
    outside = [figure for figure in everything if figure.row not in table.rows]
    summary = [figure for figure in outside if figure.role or figure.row.index >= table.end]
    direction = -1 if table.sum < 0 else 1

    def effect(figure: Figure) -> Decimal:
        return -figure.size if figure.role & Role.DISCOUNT else figure.value * direction

    # An unknown deduction could be a payment, which must not come off the total.
    changes = [
        figure
        for figure in outside
        if figure.row.index >= table.end
        and figure.value
        and (
            figure.role & (Role.DISCOUNT | Role.CHARGE) or (not figure.role and effect(figure) > 0)
        )
        and not figure.label.has("early")
    ]
    bridges = subset_sums(
        sorted(changes, key=lambda f: (not f.role, not f.own_label, f.span.after != "")), effect
    )
    for sums in _summaries(summary, everything):
        for inclusive in (False, True) if sums.taxes else (False,):
            target = sums.net + (sums.tax if inclusive else 0)
            if (bridge := bridges.get(target - abs(table.sum))) is not None:
                reading = replace(
                    sums,
                    table=table,
                    lines_add_up=True,
                    inclusive=inclusive,
                    adjustments=list(bridge),
                )
                reading.problems = list(audit(reading, changes))
                yield reading


def _without_lines(table: Table | None, everything: list[Figure]) -> Iterator[Sums]:
    summary = [figure for figure in everything if figure.role]
    for sums in _summaries(summary, everything):
        if sums.taxes and not sums.adds_up and len(sums.taxes) > 1:
            continue
        sums.table = table
        sums.problems = list(audit(sums, []))
        yield sums
