"""Gives each document of a batch its verdict."""

from datetime import date

from .anomalies import History, check_dates
from .records import Invoice


def close_batch(invoices: list[Invoice], history: History, today: date) -> str | None:
    """Sets the verdicts, and returns what is incomplete about the batch, if anything is."""
    undone = [
        invoice.file
        for invoice in invoices
        if any(flag.startswith(("unread:", "model_failed:")) for flag in invoice.flags)
    ]
    read = [invoice for invoice in invoices if invoice.verdict != "unread"]
    for invoice in read:
        invoice.flags += check_dates(invoice, today)
        invoice.notes += _what_is_due(invoice)
    history.check(read, complete=not undone)
    for invoice in read:
        invoice.verdict = "review" if invoice.flags else "accepted"
    if not undone:
        return None
    return f"{len(undone)} of {len(invoices)} documents could not be read: {', '.join(undone[:10])}"


def _what_is_due(invoice: Invoice) -> list[str]:
    due, total = invoice.amount_due, invoice.total
    if due is None or due == total:
        return []
    left = f"the seller owes {-due}" if due < 0 else f"{due} is left to pay"
    return [f"The total is {total}, but {left}."]
