"""The tools and the check that invoice.yaml names."""

from datetime import UTC, datetime
from typing import Any

from emaos import File, Partial, ToolContext, tool

from . import report, review
from .anomalies import History
from .company import Company
from .ledger import close_batch
from .proof import objections, settle
from .reading import read_invoice, unread
from .records import Invoice, Reading


@tool(read_only=True, timeout=600)
def invoice_read(
    file: File,
    context: ToolContext,
    embedded_xml: bool = True,
    company: dict[str, Any] | None = None,
) -> Reading:
    """Read an invoice as far as code can."""
    return read_invoice(file.name, file.bytes, embedded_xml, Company.of(context.store, company))


def invoice_agrees_with_page(answer: object, steps: dict[str, Any]) -> list[str]:
    return objections(Reading.model_validate(steps["read"]["output"]), answer)


@tool(read_only=True)
def invoice_settle(
    reading: Reading, answer: Any, error: dict[str, Any] | None, broken_rules: list[str]
) -> Invoice:
    """Combine what the page proves with what the model read, and with the project's rules."""
    invoice = settle(reading, answer, error)
    invoice.flags += [f"rule: {reason}" for reason in broken_rules]
    return invoice


@tool(read_only=True)
def invoice_rules(invoice: dict[str, Any]) -> list[str]:
    """Your own reasons to hold an invoice for review. A project's tool of this name replaces it."""
    return []


@tool(idempotent=True, timeout=600)
def invoice_ledger(
    files: list[File],
    invoices: list[Invoice | None],
    confirmed_ibans: list[str],
    context: ToolContext,
    company: dict[str, Any] | None = None,
) -> dict[str, Any] | Partial:
    """Check a batch against itself and the tenant's history, and write the ledger."""
    batch = [
        invoice or unread(file.name, "a step failed while reading it; the run's steps say why")
        for file, invoice in zip(files, invoices, strict=True)
    ]
    if company:
        Company.of(context.store, company).remember(context.store)
    history = History(context.store, context.run_id, confirmed_ibans)
    incomplete = close_batch(batch, history, datetime.now(UTC).date())
    ledger = {
        "documents": batch,
        "totals": report.totals_by_currency(batch),
        "report": report.markdown(batch),
        "csv": File.create("ledger.csv", report.to_csv(batch)),
        "xlsx": File.create("ledger.xlsx", report.to_xlsx(batch)),
        "review": review.request(files, batch),
    }
    return Partial(ledger, incomplete) if incomplete else ledger
