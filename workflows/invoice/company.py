"""Who we are, and what that rules out."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, field_validator

from .anomalies import FORMAT, Store
from .page.names import name_key
from .page.vocabulary import squeeze
from .records import Invoice

_KEY = "invoice/company"


class Company(BaseModel):
    names: list[str] = []
    tax_ids: list[str] = []
    accounts: list[str] = []
    currency: str | None = None
    country: str | None = None

    @field_validator("currency", "country")
    @classmethod
    def _as_code(cls, text: str | None) -> str | None:
        return text and text.upper()

    @classmethod
    def of(cls, store: Store, given: dict[str, Any] | None) -> "Company":
        """What a run is given replaces what is remembered, key by key."""
        return cls.model_validate({**(store.get(_KEY) or {}), **(given or {})})

    def remember(self, store: Store) -> None:
        store.put(_KEY, {"format": FORMAT, **self.model_dump()})

    def is_named(self, name: str | None) -> bool:
        return name is not None and name_key(name) in map(name_key, self.names)

    def owns(self, number: str) -> bool:
        """An id may be written without its country, and an account without its bank."""
        ours, other = map(squeeze, self.tax_ids + self.accounts), squeeze(number)
        return any(
            min(len(own), len(other)) > 5 and (own.endswith(other) or other.endswith(own))
            for own in ours
        )

    def is_named_in(self, text: str) -> bool:
        plain = squeeze(text)
        return any(
            key in plain for key in [*map(name_key, self.names), *map(squeeze, self.tax_ids)]
        )

    def check_seller(self, invoice: Invoice) -> Iterator[str]:
        if self.is_named(invoice.seller) or any(map(self.owns, invoice.tax_ids)):
            yield "seller: it names us as the seller"
        elif ours := next(filter(self.owns, invoice.accounts), None):
            yield f"seller: it asks for payment to our own account, {ours}"


def to_somebody_else(buyer: str) -> str:
    return f"buyer: it is made out to {buyer[:100]}, and not to us"
