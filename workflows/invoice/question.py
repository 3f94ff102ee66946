"""The model's part: it chooses among what the page offers, and can bring in nothing of its own."""

from typing import Any

from .page.reader import PageReading
from .page.sheet import Sheet
from .records import Candidate, Finding, Invoice, Question, Reading

MOST_OPTIONS = 6
EXCERPT_CHARACTERS = 1200
NONE = "none of these"
_MEANINGS = {
    "seller": "the company that issued the invoice and gets paid",
    "invoice_number": "the invoice's own number",
    "issue_date": "the date on which the invoice was issued",
    "total": "the total with tax",
}
# A model that answered wrongly leaves a document for review; one that never answered, undone.
_WRONG_ANSWERS = ("rejected", "invalid_output", "truncated")


def ask(page: PageReading) -> Question | None:
    """Asks for what is open, and always for the seller: no arithmetic can prove a name."""
    options = {
        name: [candidate.printed for candidate in finding.candidates[:MOST_OPTIONS]] + [NONE]
        for name, finding in page.findings.items()
        if name in _MEANINGS and _is_asked(name, finding)
    }
    if not options:
        return None
    schema = {
        "type": "object",
        "properties": {
            name: {"type": "string", "enum": texts, "description": _MEANINGS[name]}
            for name, texts in options.items()
        },
        "required": list(options),
        "additionalProperties": False,
    }
    return Question(
        excerpt=_excerpt(page.sheet, [page.findings[name] for name in options]),
        answer_schema=schema,
    )


def _is_asked(name: str, finding: Finding) -> bool:
    if name == "seller":
        return bool(finding.candidates)
    return not finding.proved and len(finding.candidates) > 1


def _excerpt(sheet: Sheet, findings: list[Finding]) -> str:
    """The rows where the candidates stand, with their neighbours and the head of the page."""
    texts = [row.evidence.text for row in sheet.rows]
    places = [
        texts.index(candidate.evidence.text)
        for finding in findings
        for candidate in finding.candidates[:MOST_OPTIONS]
    ]
    near = [place + step for step in (0, -1, 1) for place in places]
    kept, room = {}, EXCERPT_CHARACTERS
    for index in dict.fromkeys([*near, *range(8)]):
        if 0 <= index < len(texts) and room > 0:
            kept[index] = " | ".join(cell.text for cell in sheet.rows[index].cells)[:160]
            room -= len(kept[index])
    return "\n".join(kept[index] for index in sorted(kept))


def objections(reading: Reading, answer: object) -> list[str]:
    """Where the answer goes against the page, and why."""
    return [
        f"{name}: look again at '{finding.candidates[0].printed}', which {finding.support}"
        for name, finding in reading.findings.items()
        if finding.proved
        and _is_asked(name, finding)
        and _chosen(name, finding, answer) is not finding.candidates[0]
    ]


def settle(reading: Reading, answer: object, error: dict[str, Any] | None = None) -> Invoice:
    """The model decides what is open. It can hold a document back, but never get one accepted."""
    invoice = reading.invoice.model_copy(deep=True)
    failed = error is not None and error["code"] not in _WRONG_ANSWERS
    if error and failed:
        invoice.flags.append(f"model_failed: {error['message'][:200]}")
    for name, finding in reading.findings.items():
        chosen = _chosen(name, finding, answer)
        if finding.doubt:
            invoice.flags.append(finding.doubt)
        if not _is_asked(name, finding) or failed:
            continue
        if not finding.proved:
            fill(invoice, name, chosen)
        elif chosen is not finding.candidates[0]:
            other = f"says {chosen.printed}" if chosen else "does not confirm it"
            invoice.flags.append(
                f"{name}: the page points to {finding.value}, but the model {other}"
            )
    invoice.flags = list(dict.fromkeys(invoice.flags))
    return invoice


def fill(invoice: Invoice, name: str, candidate: Candidate | None) -> None:
    if candidate:
        typed = Invoice.model_validate({"file": invoice.file, name: candidate.value})
        setattr(invoice, name, getattr(typed, name))
        invoice.evidence[name] = candidate.evidence


def _chosen(name: str, finding: Finding, answer: object) -> Candidate | None:
    printed = answer.get(name) if isinstance(answer, dict) else None
    return next((c for c in finding.candidates if c.printed == printed), None)
