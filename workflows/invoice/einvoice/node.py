"""An XML element whose values are asked for by name."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element

from emaos.documents import Unreadable

from ..records import Evidence

_LARGEST = Decimal(10) ** 15


@dataclass(frozen=True)
class Node:
    element: Element
    paths: dict[str, str]
    """For each name, paths without namespaces. The first that matches counts."""
    currency: str | None = None
    """Amounts in another are passed over."""

    def all(self, name: str) -> list["Node"]:
        paths = (path.replace("//", ".//") for path in self.paths.get(name, "").split())
        found = next(filter(None, map(self.element.findall, paths)), [])
        own = (e for e in found if e.get("currencyID", self.currency) == self.currency)
        return [replace(self, element=element) for element in (own if self.currency else found)]

    @property
    def value(self) -> str:
        return " ".join((self.element.text or "").split())

    def texts(self, name: str) -> list[str]:
        return [node.value for node in self.all(name) if node.value]

    def text(self, name: str) -> str | None:
        return next(iter(self.texts(name)), None)

    def numbers(self, name: str) -> list[Decimal]:
        return [_number(name, text) for text in self.texts(name)]

    def number(self, name: str) -> Decimal | None:
        return next(iter(self.numbers(name)), None)

    def sum(self, name: str) -> Decimal:
        return sum(self.numbers(name), Decimal(0))

    def date(self, name: str) -> date | None:
        try:
            return date.fromisoformat((self.text(name) or "")[:10])
        except ValueError:
            return None

    def evidence(self, name: str) -> Evidence | None:
        found = (f"{node.element.tag}: {node.value}" for node in self.all(name) if node.value)
        return next((Evidence(page=None, text=text) for text in found), None)


def _number(name: str, text: str) -> Decimal:
    try:
        if abs(number := Decimal(text)) < _LARGEST:
            return number
    except ArithmeticError:
        pass
    raise Unreadable(f"the e-invoice is damaged: its {name} '{text[:40]}' is not an amount")
