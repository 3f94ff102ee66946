"""Everyone whom a document names, each with the roles that its labels give them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from ..company import Company
from .lines import Table
from .names import LEGAL_FORM, is_address, name_key, names_in
from .sheet import Sheet, Span
from .vocabulary import Label, read_label

MOST_NAMES = 300
NEARBY = 12
"""How many columns may lie between a label and its value."""
_ROLES = ("seller", "buyer", "ship_to", "payee")
_DETAILS = ("number", "date", "registry", "tax", "order", "total", "bank", "contact")
BUYING = frozenset({"buyer", "ship_to", "with_buyer", "us"})


@dataclass(eq=False)
class Party:
    spans: list[Span] = field(default_factory=list)
    roles: set[str] = field(default_factory=set)

    @property
    def name(self) -> Span:
        return next((span for span in self.spans if LEGAL_FORM.search(span.text)), self.spans[0])

    @property
    def is_company(self) -> bool:
        return bool(LEGAL_FORM.search(self.name.text))

    @property
    def top(self) -> tuple[int, int]:
        return min((span.row.index, span.start) for span in self.spans)


def find_parties(sheet: Sheet, table: Table | None, us: Company) -> list[Party]:
    roles = {
        name: _below_lines(role, name) if table and name.row.index > table.start else role
        for cell in sheet.cells
        for role, name in _labelled(sheet, cell)
    }
    lines = range(table.start, table.entries[-1][0].row.index + 1) if table else range(0)
    names = [
        name
        for cell in sheet.cells
        if cell.row.index not in lines
        for name in names_in(cell)
        if name in roles or LEGAL_FORM.search(name.text) or not _is_something_else(sheet, name)
    ]
    parties: dict[str, Party] = {}
    for name in dict.fromkeys(names[: MOST_NAMES // 2] + names[-MOST_NAMES // 2 :]):
        party = parties.setdefault(name_key(name.text), Party())
        party.spans.append(name)
        if name in roles:
            party.roles.add(roles[name])
        if us.is_named(name.text) and "seller" not in party.roles:
            party.roles.add("us")
    _mark_buyers_companies(sheet, list(parties.values()), roles)
    return _merged(parties)


def block(sheet: Sheet, name: Span, reach: int) -> Iterator[Span]:
    """The cells that follow a name in its column, up to a gap or another party's label."""
    last = name.row.index
    for cell in sheet.below(name.cell, reach):
        gap = any(row.after_gap for row in sheet.rows[last + 1 : cell.row.index + 1])
        # The large print at the head of a page stands apart from its address.
        gap = gap and not (last == 0 and is_address(cell.text) and ":" not in cell.text)
        if gap or _role(read_label(cell.text.split(":")[0])):
            return
        last = cell.row.index
        yield cell


def _role(label: Label) -> str | None:
    if label.unknown or label.has(*_DETAILS):
        return None
    return next((role for role in _ROLES if label.has(role)), None)


def _below_lines(role: str, name: Span) -> str:
    """A label counts for less down there, and a payment slip is addressed *to* the seller."""
    if role == "buyer" and re.match(r"(?i)\W*to\b", name.before or (name.left or name).text):
        return "payee"
    return "seller_in_footer" if role == "seller" else role


def _labelled(sheet: Sheet, cell: Span) -> Iterator[tuple[str, Span]]:
    """The names that a label such as "Bill to" points at: in its cell, under it or beside it."""
    for name in names_in(cell):
        if role := _role(read_label(re.split(r" - |[,.] (?=\w)| are | is |\d+ ", name.before)[-1])):
            yield role, name
    role = _role(cell.label)
    if not role or re.search(r"\d", cell.text):
        return
    beside = _name_at(cell.right) if cell.right and not _role(cell.right.label) else None
    under = _name_under(sheet, cell, strictly=beside is not None)
    if under:
        yield role, under
    if beside and (not under or (cell.text.endswith(":") and beside.start - cell.end < NEARBY)):
        yield role, beside


def _name_under(sheet: Sheet, label: Span, strictly: bool) -> Span | None:
    for cell in sheet.below(label, 4):
        if _role(cell.label):
            return None
        if cell.label.is_only("name") and cell.right:
            return _name_at(cell.right)
        if strictly and (":" in cell.text or cell.row.after_gap):
            return None
        if (name := _name_at(cell)) or is_address(cell.text):
            return name
    return None


def _name_at(cell: Span) -> Span | None:
    opening = (
        n for n in names_in(cell) if not n.before or read_label(n.before).is_only("name", "buyer")
    )
    return next(opening, None)


def _is_something_else(sheet: Sheet, name: Span) -> bool:
    """Another label's value ("Terms: Cash"), or the town on the row under a street."""
    left = name.left if not name.before else None
    label = left.text if left and name.start - left.end < NEARBY else name.before.rstrip()
    over = next(sheet.above(name.cell, 1), None) if not name.row.after_gap else None
    under_street = over is not None and is_address(over.text) and not any(names_in(over))
    return label.endswith(":") or under_street


def _mark_buyers_companies(sheet: Sheet, parties: list[Party], roles: dict[Span, str]) -> None:
    """The company under "Bill to: Jane Doe" is no seller either."""
    named_once = {p.spans[0].cell: p for p in parties if len(p.spans) == 1 and not p.roles}
    for name in (name for name, role in roles.items() if role in BUYING):
        for cell in takewhile(lambda cell: ":" not in cell.text, block(sheet, name, 3)):
            if cell in named_once:
                named_once[cell].roles.add("with_buyer")


def _merged(parties: dict[str, Party]) -> list[Party]:
    """Drops what is only another way to print a name that is there."""
    kept = []
    for key, party in parties.items():
        # A logo's "ACME" is "Acme Tools Ltd".
        fuller = [
            other
            for other_key, other in parties.items()
            if other_key.startswith(key) and other.is_company and other.roles.isdisjoint(BUYING)
        ]
        # In running text, the words before a name are not part of it.
        prose = len(party.spans) == 1 and any(map(str.islower, party.name.text.split()))
        if len(fuller) == 1 and not party.is_company and party.roles <= {"payee"}:
            fuller[0].spans += party.spans
            fuller[0].roles |= party.roles
        elif party.roles or not prose or not any(map(key.endswith, parties.keys() - {key})):
            kept.append(party)
    return kept
