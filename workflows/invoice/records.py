"""What the workflow's steps hand to each other. Amounts are exact, and are strings in JSON."""

from datetime import date
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["accepted", "review", "unread"]
Kind = Literal["invoice", "credit_note", "receipt", "self_billed_invoice", "other"]
ZERO = Decimal("0.00")


class Evidence(BaseModel):
    """Where a value stands. An e-invoice's values have no page, and name their element."""

    page: int | None
    text: str


class Line(BaseModel):
    description: str
    quantity: Decimal | None = None
    unit_price: Decimal | None = None
    amount: Decimal
    page: int | None = None
    text: str | None = None


class Tax(BaseModel):
    rate: Decimal | None
    base: Decimal | None
    amount: Decimal


class Invoice(BaseModel):
    file: str
    verdict: Verdict = "review"
    type: Kind | None = None
    seller: str | None = None
    buyer: str | None = None
    invoice_number: str | None = None
    issue_date: date | None = None
    due_date: date | None = None
    currency: str | None = None
    net: Decimal | None = None
    tax: Decimal | None = None
    total: Decimal | None = None
    amount_due: Decimal | None = None
    """What is left to pay. It is negative if the seller owes it."""
    po_number: str | None = None
    payment_reference: str | None = None
    taxes: list[Tax] = []
    lines: list[Line] = []
    tax_ids: list[str] = []
    buyer_tax_ids: list[str] = []
    accounts: list[str] = []
    """The seller's bank details, of any kind."""
    ibans: list[str] = []
    flags: list[str] = []
    """Why a person must look, each as `code: reason`."""
    notes: list[str] = []
    """Worth knowing, and no reason to hold the document."""
    evidence: dict[str, Evidence] = {}
    source: Literal["xml", "text", "scan"] | None = None
    sha256: str | None = None


class Finding(BaseModel):
    """What code makes of one field."""

    value: Any = None
    printed: str = ""
    evidence: Evidence | None = None
    doubt: str | None = None
    """The flag to raise. None means that the page bears the value out, and no other."""

    @property
    def proved(self) -> bool:
        return self.doubt is None and self.value is not None


class Reading(BaseModel):
    """A document as code has read it."""

    invoice: Invoice
    findings: dict[str, Finding] = {}
    pages: list[str] = []
    lacks_us: bool = False
    """Whether we have said who we are, and the document does not name us."""
    excerpt: str | None = None
    """What the model is to read. An e-invoice has none."""
