"""Reads one file as far as code can: from its XML where it has any, and else from its pages."""

import hashlib
import re
from collections.abc import Iterator

from emaos.documents import Document, Page, Unreadable, read_document

from .company import Company
from .einvoice import as_text, read_einvoice
from .identifiers import check_identifiers
from .page.dates import scan_dates
from .page.figures import scan_figures
from .page.names import name_key
from .page.reader import PageReading, read_pages
from .page.vocabulary import fold, squeeze
from .records import Finding, Invoice, Reading

MAX_CHARACTERS = 3_000_000
EXCERPT_BYTES = 8000
"""Of a longer document the model gets the start and the end, which a small one can still hold."""
LINES_SHOWN = 5
# OCR is sure of itself when it takes O for 0, or I for l, so only the neighbours give it away.
_LOOK_ALIKE = re.compile(r"\d[OoIl]|[OoIl]\d|[a-z]\.?I|[A-Z]{2}l|l[A-Z]{2}|\bl[mn]|[a-z][01][a-z]")
_PARTS = re.compile(r"[^\W_]+|[^\w\s.,/&'()-]")
_DIGITS = re.compile(r"\d+")


def read_invoice(
    file: str, data: bytes, embedded_xml: bool = True, company: Company | None = None
) -> Reading:
    company = company or Company()
    try:
        reading = _read(file, data, embedded_xml, company)
    except Unreadable as error:
        reading = Reading(invoice=unread(file, error.reason))
    invoice = reading.invoice
    invoice.sha256 = hashlib.sha256(data).hexdigest()
    invoice.flags += check_identifiers(invoice.ibans, invoice.tax_ids + invoice.buyer_tax_ids)
    return reading


def unread(file: str, reason: str) -> Invoice:
    return Invoice(file=file, verdict="unread", flags=[f"unread: {reason}"])


def _read(file: str, data: bytes, embedded_xml: bool, company: Company) -> Reading:
    document = read_document(file, data)
    is_xml = file.lower().endswith(".xml") or document.pages[0].text.lstrip().startswith("<?xml")
    if is_xml and (invoice := read_einvoice(file, data)):
        return _from_xml(invoice, company)
    pages = [Page(as_text(data))] if is_xml else document.pages
    if sum(len(page.text) for page in pages) > MAX_CHARACTERS:
        raise Unreadable(f"the file is too large: the limit is {MAX_CHARACTERS:,} characters")

    page = read_pages(file, pages, company)
    invoice, findings = page.invoice, page.findings
    try:
        embedded = _embedded(file, document) if embedded_xml else None
    except Unreadable as error:
        embedded = None
        invoice.flags.append(f"xml: {error.reason}")
    if embedded:
        embedded.flags += [*_compare(embedded, page), *page.warnings]
        return _from_xml(embedded, company)
    if not page.sheet.rows:
        raise Unreadable("the file is empty: it has no text that can be read")
    if findings["total"].value is None and not findings["invoice_number"].proved:  # noqa: SIM102
        if not (is_xml and _DIGITS.search(page.sheet.text)):
            raise Unreadable("it is not an invoice: it has no amounts and no invoice number")
    if is_xml:
        invoice.flags.append("xml: it is in no format that we know, and was read as text")
    for name, finding in findings.items():
        finding.doubt = finding.doubt or _misread(name, finding, pages)
        setattr(invoice, name, finding.value)
        invoice.evidence |= {name: finding.evidence} if finding.evidence else {}
    invoice.flags += [*page.warnings, *company.check_seller(invoice)]
    texts = [page.text for page in pages]
    reading = Reading(invoice=invoice, findings=findings, pages=texts, excerpt=_excerpt(page))
    reading.lacks_us = bool(company.names) and not page.names_us
    return reading


def _from_xml(invoice: Invoice, company: Company) -> Reading:
    invoice.flags += company.check_seller(invoice)
    is_ours = company.is_named(invoice.buyer) or any(map(company.owns, invoice.buyer_tax_ids))
    return Reading(invoice=invoice, lacks_us=bool(company.names) and not is_ours)


def _excerpt(page: PageReading) -> str:
    """The whole document, less the middle of a long table that code has added up."""
    lines = page.invoice.lines if page.findings["total"].proved else []
    added_up = {(line.page, line.text) for line in lines[LINES_SHOWN:-LINES_SHOWN]}
    rows = (row for row in page.sheet.rows if (row.page, row.evidence.text) not in added_up)
    data = "\n".join(" | ".join(cell.text for cell in row.cells) for row in rows).encode()
    if len(data) > EXCERPT_BYTES:
        data = data[: EXCERPT_BYTES // 2] + b"\n[...]\n" + data[-EXCERPT_BYTES // 2 :]
    return re.sub(r"(?i)<(?=\s*/?\s*invoice)", "&lt;", data.decode(errors="ignore"))


def _embedded(file: str, document: Document) -> Invoice | None:
    attached = (
        data for name, data in document.attachments.items() if name.lower().endswith(".xml")
    )
    return next(filter(None, (read_einvoice(file, data) for data in attached)), None)


def _compare(xml: Invoice, page: PageReading) -> Iterator[str]:
    """A person approves what the page shows, and the books get what the XML says."""
    sheet = page.sheet
    text = squeeze(sheet.text)
    dates = scan_dates(sheet)
    figures = scan_figures(sheet, [printed.span for printed in dates], bare=True).values()
    shown = {
        "seller": all(squeeze(word) in text for word in (xml.seller or "").split())
        or name_key(xml.seller or "") in text,
        "invoice_number": squeeze(xml.invoice_number or "") in text,
        "issue_date": any(xml.issue_date in printed.readings.values() for printed in dates),
        "total": any(figure.size == abs(xml.total or 0) for row in figures for figure in row),
        "currency": True,
    }
    for name, is_shown in shown.items():
        ours, finding = getattr(xml, name), page.findings[name]
        words = name.replace("_", " ")
        if ours is None:
            continue
        if finding.proved and not _same(name, ours, finding.value):
            yield f"xml_mismatch: the XML's {words} is {ours}, and the page's {finding.value}"
        elif not is_shown:
            yield f"xml_mismatch: the XML's {words}, {ours}, is not on the page"
    tax = page.invoice.tax
    if page.findings["total"].proved and tax is not None and abs(tax) != abs(xml.tax or 0):
        yield f"xml_mismatch: the XML's tax is {xml.tax}, and the page's {tax}"
    printed = page.invoice.ibans
    for number in (number for number in xml.ibans if printed and number not in printed):
        yield f"xml_mismatch: the XML's IBAN is {number}, and the page's {printed[0]}"
    if not xml.accounts:
        xml.accounts, xml.ibans = page.invoice.accounts, page.invoice.ibans


def _same(name: str, xml: object, page: object) -> bool:
    if name == "seller":
        one, other = name_key(str(xml)), name_key(str(page))
        return one in other or other in one
    return xml == page if name == "total" else squeeze(str(xml)) == squeeze(str(page))


def _misread(name: str, finding: Finding, pages: list[Page]) -> str | None:
    """The sums would show a misread amount, but nothing would show a misread name or number."""
    if name == "total" or not finding.evidence:
        return None
    printed, evidence = finding.printed, finding.evidence
    page = pages[(evidence.page or 1) - 1]
    # No slip turns one currency's code into another's.
    is_code = printed == finding.value
    if not page.scanned or (name == "currency" and (is_code or page.text.count(printed) > 1)):
        return None
    unsure = [fold(word) for word in page.unsure if squeeze(word) in squeeze(evidence.text)]
    doubted = any(
        part in word
        for part in (_DIGITS if name == "issue_date" else _PARTS).findall(fold(printed))
        for word in unsure
    )
    if doubted or (name != "issue_date" and _LOOK_ALIKE.search(printed)):
        return f"ocr: the scan is not clear enough to be sure of '{printed}'"
    return None
