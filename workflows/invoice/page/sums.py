"""One reading of how a document's amounts fit together. It works on sizes, without signs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from ..records import Tax
from .figures import RATE, Figure, Role
from .lines import CENT, Table

MOST_TERMS = 8


@dataclass
class Sums:
    total: Figure
    taxes: list[Figure]
    rounding: Decimal
    summary: list[Figure]
    """The amounts that are labelled or follow the lines."""
    table: Table | None = None
    lines_add_up: bool = False
    inclusive: bool = False
    """Whether the lines include the tax."""
    adjustments: list[Figure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def tax(self) -> Decimal:
        return sum((figure.size for figure in self.taxes), Decimal(0))

    @property
    def net(self) -> Decimal:
        return self.total.size - self.tax - self.rounding

    @property
    def printed_net(self) -> Figure | None:
        roles = Role.NET | Role.SUBTOTAL | (Role.TOTAL if self.taxes else Role.NONE)
        printed = [
            figure
            for figure in self.summary
            if figure.role & roles or (self.taxes and not figure.role)
        ]
        if self.table and self.lines_add_up and len(self.table.entries) == 1:
            printed += [figure for figure, _ in self.table.entries if self.taxes]
        return next((figure for figure in printed if figure.size == self.net), None)

    @property
    def stated_net(self) -> Figure | None:
        """What the page calls the net, whether or not it fits."""
        stated = (
            f
            for role in (Role.NET, Role.SUBTOTAL)
            for f in reversed(self.summary)
            if f.role == role
        )
        return self.printed_net or next(stated, None)

    @property
    def zero_tax(self) -> Figure | None:
        return next((f for f in self.summary if f.role & Role.TAX and not f.size), None)

    @property
    def adds_up(self) -> bool:
        """Whether a printed net and a printed tax make the total."""
        net = self.printed_net
        return net is not None and net is not self.total and bool(self.taxes or self.zero_tax)

    def explain(self, tax: Figure) -> Tax:
        """The printed rate, and the amount that it was applied to, where they give this tax."""
        beside = re.findall(r"(?<![\d.,])\d\d?(?:[.,]\d\d?)?(?![\d.,])", tax.row.text)
        for rate in stated_rates(tax) or list(map(_decimal, beside)):
            for amount in self._bases(rate):
                for base in (amount, amount - tax.size):  # the amount may include the tax
                    if (
                        base <= self.total.size - min(self.tax, Decimal(1))
                        and abs(base * rate / 100 - tax.size) <= self._slack
                    ):
                        return Tax(rate=rate, base=base, amount=tax.size)
        return Tax(rate=next(iter(stated_rates(tax)), None), base=None, amount=tax.size)

    def _bases(self, rate: Decimal) -> list[Decimal]:
        bases = [self.net, *(figure.size for figure in self.summary)]
        if self.table and self.lines_add_up:
            entries = self.table.entries
            mark = re.compile(
                rf"(?<![\d.,]){rate.normalize():f}(?:[.,]0+)?(?: ?%|  )".replace("\\.", "[.,]")
            )
            bases.append(abs(self.table.sum))
            bases.append(
                abs(sum((v for f, v in entries if mark.search(f.row.text + "  ")), Decimal(0)))
            )
            if self.adds_up or not self.inclusive:  # else the rate is the only proof
                bases += [self.net - figure.size for figure in self.adjustments]
                bases += [abs(value) for _, value in entries[:MOST_TERMS]]
                bases += [abs(self.table.sum - value) for _, value in entries[-MOST_TERMS:]]
        return bases

    @property
    def _slack(self) -> Decimal:
        """Tax may be rounded line by line, or to whole units."""
        if (
            self.tax % 1 == 0
            and self.total.size % 1 == 0
            and not re.search(r"[.,]\d\d\b", self.total.span.text)
        ):
            return Decimal(1)
        return CENT * max(3, len(self.table.entries) // 2 if self.table else 0)


def stated_rates(tax: Figure) -> list[Decimal]:
    rates = RATE.findall(tax.label.text) or RATE.findall(tax.row.text[: tax.span.end + 12])
    return list(map(_decimal, rates))


def subset_sums(
    figures: list[Figure], worth: Callable[[Figure], Decimal]
) -> dict[Decimal, tuple[Figure, ...]]:
    """What some of the figures can add up to, each with the most figures that do."""
    distinct = {(figure.value, figure.label.text, figure.row.page): figure for figure in figures}
    sums: dict[Decimal, tuple[Figure, ...]] = {Decimal(0): ()}
    for figure in list(distinct.values())[:MOST_TERMS]:
        for amount, terms in list(sums.items()):
            key = amount + worth(figure)
            if key not in sums or len(sums[key]) <= len(terms):
                sums[key] = (*terms, figure)
    return sums


def _decimal(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))
