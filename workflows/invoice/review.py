"""Asks the viewer to show each document beside its fields and flags."""

from typing import Any, get_args

from emaos import File

from .records import Invoice, Kind

_TEXT = {"type": ["string", "null"]}
_DATE = {**_TEXT, "format": "date", "description": "a date such as 2026-03-04"}
_AMOUNT = {**_TEXT, "pattern": r"^-?[0-9]+(\.[0-9]+)?$", "description": "an amount such as 1234.50"}
_FIELDS = {
    "seller": _TEXT,
    "invoice_number": _TEXT,
    "type": {"enum": [*get_args(Kind), None]},
    "issue_date": _DATE,
    "due_date": _DATE,
    "currency": {**_TEXT, "pattern": "^[A-Z]{3}$", "description": "a code such as EUR"},
    "net": _AMOUNT,
    "tax": _AMOUNT,
    "total": _AMOUNT,
    "amount_due": _AMOUNT,
    "ibans": {**_TEXT, "title": "IBANs"},
}


def request(files: list[File], invoices: list[Invoice]) -> dict[str, Any]:
    items = [_item(file, invoice) for file, invoice in zip(files, invoices, strict=True)]
    return {"step": "documents", "schema": {"properties": _FIELDS}, "items": items}


def _item(file: File, invoice: Invoice) -> dict[str, Any]:
    values = invoice.model_dump(mode="json") | {"ibans": ", ".join(invoice.ibans) or None}
    return {
        "document": file.sha256,
        "name": file.name,
        "subject": invoice.seller,
        "fields": {name: values[name] for name in _FIELDS},
        "flags": invoice.flags,
        "evidence": values["evidence"],
    }
