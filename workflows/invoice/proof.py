"""Sets the model's reading beside code's. A value is accepted only where they do not differ.

The page must bear a value out, and no other, so nothing that a model says gets a wrong one
accepted. Where code has a doubt, the document is held, with the model's values if they are printed.
"""

import re
from collections.abc import Iterator
from typing import Any

from .answer import Answer, Claim
from .company import to_somebody_else
from .page.names import name_key
from .page.vocabulary import squeeze
from .records import ZERO, Finding, Invoice, Reading

CONFIRMED = {"seller": "seller", "invoice_number": "number", "issue_date": "date", "total": "total"}
"""The model must give these too. Each stands with the code of its flag."""
_AMOUNTS = ("net", "tax", "total", "amount_due")
_EXTRAS = ("buyer", "due_date", "po_number", "payment_reference")
# A model that answered wrongly leaves a document for review; one that never answered, undone.
_WRONG_ANSWERS = ("rejected", "invalid_output", "truncated")


def objections(reading: Reading, said: object) -> list[str]:
    """None names the value that code expects, or the model's next answer would be no ground."""
    answer, problems = Answer(said, reading.pages), []
    for name in CONFIRMED:
        finding, claim = reading.findings[name], answer.claims.get(name)
        if claim and not claim.evidence:
            problems.append(f"{name}: '{claim.text}' is not on the page. Copy it exactly.")
        elif finding.proved and not claim:
            problems.append(f"{name}: the page has one.")
        elif finding.proved and claim and claim.evidence and not _agrees(name, finding, claim):
            row = claim.evidence.text[:120]
            problems.append(f"{name}: '{claim.text}', in the row '{row}', is not it, or not all.")
    return problems + [f"{flag}." for flag in _contradictions(reading, answer)]


def settle(reading: Reading, said: object, error: dict[str, Any] | None = None) -> Invoice:
    invoice = reading.invoice.model_copy(deep=True)
    answer = Answer(said, reading.pages)
    buyer = answer.found("buyer")
    if reading.lacks_us and (name := invoice.buyer or (buyer and buyer.text)):
        invoice.flags.append(to_somebody_else(name))
    if reading.excerpt is None:
        return invoice
    invoice.flags += filter(None, (finding.doubt for finding in reading.findings.values()))
    if error and error["code"] not in _WRONG_ANSWERS:
        invoice.flags.append(f"model_failed: {error['message'][:200]}")
    else:
        invoice.flags += [*_unconfirmed(reading, answer), *_contradictions(reading, answer)]
        _drop_disputed_references(invoice, answer)
        if invoice.flags:
            _fill_open_fields(invoice, reading, answer)
    invoice.flags = list(dict.fromkeys(invoice.flags))
    return invoice


def _agrees(name: str, finding: Finding, claim: Claim) -> bool:
    if name == "seller":
        return name_key(claim.text) == name_key(finding.value)
    if name == "invoice_number":
        return squeeze(finding.value) in map(squeeze, claim.values)
    return str(finding.value).removeprefix("-") in map(str, claim.values)


def _unconfirmed(reading: Reading, answer: Answer) -> Iterator[str]:
    for name, code in CONFIRMED.items():
        finding, claim = reading.findings[name], answer.claims.get(name)
        if finding.proved and not (claim and _agrees(name, finding, claim)):
            other = f"reads {claim.text[:100]}" if claim else "does not confirm it"
            yield f"{code}: the page points to {finding.value}, but the model {other}"


def _contradictions(reading: Reading, answer: Answer) -> Iterator[str]:
    """Code has two grounds of its own for these fields. It takes a founded claim to hold one."""
    invoice, currency = reading.invoice, answer.found("currency")
    if currency and reading.findings["currency"].proved and invoice.currency not in currency.values:
        yield f"currency: {currency.text} is on the page, but is not that of the total"
    kind = next(iter(answer.claims["type"].values), None) if "type" in answer.claims else None
    # With a negative total, an "invoice" is a credit.
    is_negative = kind == "invoice" and re.search(r"(?i)[-(]|cr", reading.findings["total"].printed)
    if kind and invoice.type and _side(kind) != _side(invoice.type) and not is_negative:
        yield f"type: the model takes it for '{kind}', which its title does not bear out"
    sums = _sums(answer)
    if reading.findings["total"].proved and sums.get("tax", ZERO) not in (0, abs(invoice.tax or 0)):
        yield f"tax: {sums['tax']} fits the total, but the page's labels make the tax another"
    due, is_all_due = answer.found("amount_due"), invoice.amount_due == invoice.total
    others = [abs(getattr(invoice, name) or 0) for name in _AMOUNTS]
    if due and is_all_due and due.values[0] not in others and due.values[0] < others[-1]:
        yield f"due: the page does not show how the total comes down to {due.text}"


def _side(kind: str) -> str:
    return kind if kind in ("credit_note", "other") else "charge"


def _sums(answer: Answer) -> dict[str, Any]:
    """The model's net and tax, if they make its total. A sum of several taxes may be unprinted."""
    net, tax, total = answer.found("net"), answer.claims.get("tax"), answer.found("total")
    if net and tax and total and total.values[0] - net.values[0] in tax.values:
        return {"net": net.values[0], "tax": tax.values[0]}
    return {}


def _drop_disputed_references(invoice: Invoice, answer: Answer) -> None:
    for name in ("po_number", "payment_reference"):
        ours, claim = getattr(invoice, name), answer.found(name)
        if ours and claim and squeeze(ours) not in map(squeeze, claim.values):
            invoice.notes.append(f"Its {name} is {ours} or {claim.text[:100]}, and is left empty.")
            setattr(invoice, name, None)
            del invoice.evidence[name]


def _fill_open_fields(invoice: Invoice, reading: Reading, answer: Answer) -> None:
    names = [name for name, finding in reading.findings.items() if finding.doubt]
    names += [name for name in _EXTRAS if getattr(invoice, name) is None]
    if "total" in names:
        names += [*_sums(answer), "amount_due"]
    if not invoice.type and "type" in answer.claims:
        invoice.type = next(iter(answer.claims["type"].values), None)
    was_all_due = invoice.amount_due == invoice.total
    for name in names:
        claim = answer.claims["tax"] if name == "tax" else answer.found(name)
        ours, is_amount = getattr(invoice, name), name in _AMOUNTS
        if claim and (abs(ours) if is_amount and ours else ours) not in claim.values:
            is_credit = is_amount and invoice.type == "credit_note"
            setattr(invoice, name, -claim.values[0] if is_credit else claim.values[0])
            invoice.evidence.pop(name, None)
            invoice.evidence |= {name: claim.evidence} if claim.evidence else {}
    if was_all_due and not answer.found("amount_due"):
        invoice.amount_due = invoice.total
