"""What the workflow's steps hand to each other. Amounts are exact, and are strings in JSON."""

from datetime import date
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["accepted", "review", "unread"]
Kind = Literal["invoice", "credit_note", "receipt", "self_billed_invoice", "other"]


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
    taxes: list[Tax] = []
    lines: list[Line] = []
    tax_ids: list[str] = []
    ibans: list[str] = []
    flags: list[str] = []
    """Why a person must look, each as `code: reason`."""
    notes: list[str] = []
    """Worth knowing, and no reason to hold the document."""
    evidence: dict[str, Evidence] = {}
    source: Literal["xml", "text", "scan"] | None = None
    sha256: str | None = None


class Candidate(BaseModel):
    printed: str
    value: Any
    evidence: Evidence


class Finding(BaseModel):
    """What the pages say about one field."""

    candidates: list[Candidate] = []
    """The likeliest first."""
    doubt: str | None = None
    """The flag to raise. None means that the pages prove the first candidate."""
    support: str = ""
    """What speaks for the first candidate."""

    @property
    def proved(self) -> bool:
        return self.doubt is None and bool(self.candidates)

    @property
    def value(self) -> Any:
        return self.candidates[0].value if self.candidates else None


class Question(BaseModel):
    """What to ask the model about a document."""

    excerpt: str
    answer_schema: dict[str, Any]


class Reading(BaseModel):
    invoice: Invoice
    findings: dict[str, Finding] = {}
    question: Question | None = None
