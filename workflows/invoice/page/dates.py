"""Finds the issue date and the due date. Only the document's own evidence orders day and month."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from enum import IntEnum, auto
from functools import cache

from babel import Locale

from ..records import Finding
from .figures import DECIMALS
from .sheet import Sheet, Span
from .vocabulary import Label, fold, read_label

NEAR_ROWS, FAR_ROWS = 8, 10
_LANGUAGES = "en de de_AT fr es it pt nl pl cs sv da nb fi ro hu tr ru el"
_NAME = r"(?P<name>[^\W\d_]{3,12})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|\.)?"
_NO_CODE = r"(?<![A-Za-z])"
_FORMS = [
    re.compile(rf"(?<!\d)(?<!\w[./-]){form}(?:(?![./-]?\d)|(?=\d\d:\d\d\b))")
    for form in (
        _NO_CODE + r"(?P<year>\d{4})(?:[-/年]|\. ?)(?P<month>\d\d?)(?:[-/月]|\. ?)(?P<day>\d\d?)",
        _NO_CODE + r"(?P<a>\d\d?)(?P<mark>[-/]|\. ?| / )(?P<b>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        rf"{_DAY}(?: of | de |[ /-]?){_NAME}(?:,? | de |[/-]?)(?P<year>\d{{4}})",
        rf"{_DAY}[ /-]{_NAME}[ /-](?P<year>\d\d)(?![,:]\d)",
        rf"\b{_NAME} ?{_DAY}(?: ?, ?| )(?P<year>\d{{4}})",
    )
]
_MONTH_FIRST = {"US", "PH"}
_YEAR_FIRST = {"CA", "CN", "HU", "JP", "KR", "LT", "SE", "TW", "ZA"}
_EITHER_ORDER = {"CA"}
_DAY_FIRST_DOLLARS = {"AU", "NZ", "SG"}
_TERMS = re.compile(r"(?i)\bnet ?(\d{1,3})\b|\b(\d{1,3}) days\b")
_TOWN = re.compile(r"[A-ZÀ-Ž][^\d,:]{2,30}, (?:den |le |am |a |il |dnia )?")


class Rank(IntEnum):
    """How plainly a date is the issue date. Up to DATE_LINE, that is proof."""

    ISSUED = auto()
    DATE = auto()
    DATE_LINE = auto()
    ALONE = auto()
    UNLABELLED = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Printed:
    span: Span
    readings: dict[str, date]
    """By the order of its parts. Empty for a day that the calendar does not have."""
    mark: str = ""
    """What separates the parts, where their order is open."""


def scan_dates(sheet: Sheet) -> list[Printed]:
    found: list[Printed] = []
    for cell in sheet.cells:
        here: list[Printed] = []
        for span, match in (hit for form in _FORMS for hit in cell.find(form)):
            printed = _parse(span, match.groupdict())
            if printed and not any(span.overlaps(other.span) for other in here):
                here.append(printed)
        found += sorted(here, key=lambda printed: printed.span.start)
    return found


def find_dates(
    sheet: Sheet, dates: list[Printed], numbers: list[Span], countries: set[str], at_till: bool
) -> tuple[Finding, date | None]:
    """The issue date and the due date. `numbers` are the places of the document's number."""
    if not dates:
        return Finding(doubt="missing: no date is printed"), None
    labels = {printed.span: _label(sheet, printed.span) for printed in dates}
    ranks = {
        span: min(_rank(span, label, number) for number in (None, *numbers))
        for span, label in labels.items()
    }
    due = next((p for p in dates if labels[p.span].has("due")), None)
    rank = min(ranks.values())
    # An "Invoice date" that contradicts the "Date" may have been slipped in.
    row = min(span.row.index for span in ranks if ranks[span] == rank)
    likeliest = [
        printed
        for printed in sorted(dates, key=lambda printed: ranks[printed.span])
        if ranks[printed.span] <= max(rank, Rank.DATE)
        or (ranks[printed.span] == Rank.DATE_LINE and printed.span.row.index < row)
        or (rank == Rank.DATE and _overshadows(printed.span, ranks[printed.span], row, numbers))
    ]
    first = likeliest[0]
    orders = _orders(sheet, first, due, dates, countries, labels[first.span].foreign)
    if at_till and countries and countries.isdisjoint(_YEAR_FIRST):
        orders = [order for order in orders if order != "ymd"] or orders

    candidates = {next(iter(_readings(printed, orders)), None) for printed in likeliest}
    open_readings = _readings(first, orders)
    # Whatever its label's language, it is the heading's one date that is not called another.
    is_only_one = any(abs(first.span.row.index - n.row.index) <= NEAR_ROWS for n in numbers)
    rivals = {span.text for span in ranks if ranks[span] < Rank.OTHER and not _is_in_a_line(span)}
    is_only_one = is_only_one and rivals == {first.span.text}
    doubt = None
    if not first.readings:
        doubt = f"impossible_date: there is no such day as {first.span.text}"
    elif len(candidates) > 1:
        doubt = f"date: {len(candidates)} dates could be the issue date"
    elif rank > (Rank.UNLABELLED if at_till or is_only_one else Rank.DATE_LINE):
        doubt = "date: no date is labelled as the issue date"
    elif len(open_readings) > 1:
        doubt = f"ambiguous_date: {first.span.text} is {' or '.join(map(str, open_readings))}"
    finding = first.span.finding(next(iter(open_readings), None), doubt)
    due_readings = _readings(due, orders) if due else []
    return finding, due_readings[0] if len(due_readings) == 1 else None


def _is_in_a_line(span: Span) -> bool:
    numbers = [cell for cell in span.row.cells if cell.start > span.end and cell.text.isdigit()]
    return len(numbers) > 2 or bool(DECIMALS.search(span.row.text, span.end))


def _overshadows(span: Span, rank: Rank, labelled_row: int, numbers: list[Span]) -> bool:
    """A "Date" far below a date that stands by the number may be when the page was printed."""
    by_number = any(abs(span.row.index - number.row.index) <= 1 for number in numbers)
    return rank < Rank.OTHER and by_number and span.row.index < labelled_row - FAR_ROWS


def _readings(printed: Printed, orders: list[str]) -> list[date]:
    """The days that it can be, the likeliest first."""
    fitting = [printed.readings[order] for order in orders if order in printed.readings]
    return list(dict.fromkeys(fitting or printed.readings.values()))


def _label(sheet: Sheet, span: Span) -> Label:
    # In "Invoice no. 7 Date 4 March", the date's label starts after the value before it.
    if (own := re.split(r"\d\S* |[;(]|\. (?=[A-Z][a-z]+ )", span.before)[-1]) != span.before:
        return read_label(own)
    labels = list(sheet.labels(span))
    telling = (
        label for label in labels if label.has("date", "issued", "due", "dated", "reference")
    )
    return next(telling, read_label(span.before))


def _rank(span: Span, label: Label, number: Span | None) -> Rank:
    if not span.before and label.meanings == {"date"} and _is_in_a_line(span):
        return Rank.UNLABELLED  # in the date column of the lines
    if _names_issue_date_among_others(label):
        return Rank.ISSUED
    if label.has("due", "order", "paid", "other") or (
        label.has("reference") and not label.has("issued")
    ):
        return Rank.OTHER
    after_number = number and number.row is span.row and number.end <= span.start
    joint = read_label(span.row.text[number.end : span.start]) if number and after_number else None
    if label.is_only("issued") or (joint and joint.is_only("dated", "issued", "date")):
        return Rank.ISSUED
    if label.is_only("date"):
        return Rank.ISSUED if label.has("invoice", "credit", "receipt", "document") else Rank.DATE
    return _rank_by_place(span, label, number)


def _names_issue_date_among_others(label: Label) -> bool:
    """As "Invoice date / Delivery date" does."""
    parts = [read_label(part) for part in re.split(r"/| und | and ", label.text)]
    own = any(part.is_only("invoice") and not part.has("reference", "number") for part in parts)
    return own and len(parts) > 1 and label.has("date") and not label.has("due")


def _rank_by_place(span: Span, label: Label, number: Span | None) -> Rank:
    lead = span.before or (f"{span.left.text} " if span.left else "")
    after_town = _TOWN.fullmatch(lead) and label.unknown <= 3 and not span.after.strip(" .r")
    with_time = re.match(r",? *\d\d?:\d\d", span.row.text[span.end :]) and not label.unknown
    alone = span.row.cells == [span]
    in_column = (
        number
        and span == span.cell
        and (alone or (span.overlaps(number.cell) and not label.meanings))
    )
    by_number = number and in_column and abs(span.row.index - number.row.index) == 1
    if after_town or with_time or by_number:
        return Rank.DATE_LINE
    return Rank.ALONE if alone else Rank.UNLABELLED


def _orders(
    sheet: Sheet,
    issued: Printed,
    due: Printed | None,
    dates: list[Printed],
    countries: set[str],
    foreign: bool,
) -> list[str]:
    """The orders of day, month and year that the document leaves open, the likeliest first."""
    american = bool(countries & _MONTH_FIRST) or (not countries and "$" in sheet.text)
    orders = ["mdy", "dmy", "ymd"] if american else ["dmy", "mdy", "ymd"]
    for other in dates:
        if other.mark and other.mark == issued.mark and other.readings:
            orders = [order for order in orders if order in other.readings]
    if not orders:  # the dates contradict each other, so they prove nothing
        return ["dmy", "mdy", "ymd"]
    if due and (terms := _TERMS.search(sheet.text)):
        days = int(terms[1] or terms[2])
        on_time = [
            order
            for order in orders
            if (start := issued.readings.get(order))
            and (end := due.readings.get(order) or due.readings.get("plain"))
            and (end - start).days == days
        ]
        orders = on_time or orders
    usual = _usual_order(countries, foreign, dotted="." in issued.mark, dollars="$" in sheet.text)
    return [order for order in orders if order in (usual, "ymd")] if usual in orders else orders


def _usual_order(countries: set[str], foreign: bool, dotted: bool, dollars: bool) -> str | None:
    """The order that everyone uses who writes in this language, from these addresses."""
    if countries & (_MONTH_FIRST | _EITHER_ORDER):
        return "mdy" if countries <= _MONTH_FIRST and not foreign else None
    at_home = countries and (not dollars or countries <= _DAY_FIRST_DOLLARS)
    return "dmy" if foreign or dotted or at_home else None


def _parse(span: Span, parts: dict[str, str]) -> Printed | None:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    if not 1900 <= year < 2200:
        return None
    if "mark" not in parts:
        month = int(parts["month"]) if "month" in parts else _months().get(fold(parts["name"]))
        if month is None:
            return None
        return Printed(span, dict(_valid(plain=(year, month, int(parts["day"])))))
    a, b = int(parts["a"]), int(parts["b"])
    orders = {"dmy": (year, b, a), "mdy": (year, a, b)}
    if len(parts["year"]) == 2 and parts["mark"] == "-":
        orders["ymd"] = (2000 + a, b, year - 2000)
    readings = dict(_valid(**orders))
    if not readings and len(parts["year"]) == 2:
        return None  # a sort code, say
    return Printed(span, readings, parts["mark"] + str(len(parts["year"])))


def _valid(**orders: tuple[int, int, int]) -> Iterator[tuple[str, date]]:
    for order, parts in orders.items():
        try:
            yield order, date(*parts)
        except ValueError:
            continue


@cache
def _months() -> dict[str, int]:
    return {
        fold(name).rstrip("."): month
        for language in reversed(_LANGUAGES.split())
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for month, name in Locale.parse(language).months[context][width].items()
    }
