"""Reads an e-invoice. A format's paths give what it states, and its `read` does the rest."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from xml.etree.ElementTree import Element, ParseError, SubElement

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from emaos.documents import Unreadable

from ..records import ZERO, Invoice, Line, Tax
from . import cfdi, en16931, fatturapa, ksef
from .checks import check
from .node import Node

Format = tuple[dict[str, str], Callable[[Node, Invoice], None]]

# By the root's namespace too, since many formats call theirs `Invoice`.
_FORMATS: dict[str, Format] = {
    r"{urn:oasis:names:specification:ubl:.*}(Invoice|CreditNote)": (en16931.UBL, en16931.read),
    r"{.*}CrossIndustry(Invoice|Document)": (en16931.CII, en16931.read),
    r"{.*/fatture/v1\.2.*}FatturaElettronica": (fatturapa.PATHS, fatturapa.read),
    r"{http://crd\.gov\.pl/wzor/.*}Faktura": (ksef.PATHS, ksef.read),
    r"{http://www\.sat\.gob\.mx/cfd/[34]}Comprobante": (cfdi.PATHS, cfdi.read),
}
_TEXTS = ("seller", "buyer", "invoice_number", "currency", "po_number", "payment_reference")
_DATES = ("issue_date", "due_date")
_AMOUNTS = ("net", "tax", "total", "amount_due")


def read_einvoice(file: str, data: bytes) -> Invoice | None:
    """None for XML in no format that we know. Raises `Unreadable`."""
    outer = _parsed(data)
    found = [  # It may come in an envelope, as Peppol's do.
        (element, known)
        for element in (outer, *outer)
        for pattern, known in _FORMATS.items()
        if re.fullmatch(pattern, element.tag)
    ]
    if not found:
        return None
    element, (paths, read) = found[0]
    for each in list(element.iter()):
        each.tag = _local(each.tag)
        for name, value in each.attrib.items() if paths is cfdi.PATHS else ():
            SubElement(each, _local(name)).text = value
    root = Node(element, paths)
    count = max(len(found), fatturapa.keep_first_invoice(root))
    root = replace(root, currency=root.text("currency"))
    invoice = _stated(file, root)
    read(root, invoice)
    invoice.flags += check(invoice)
    if count > 1:
        invoice.flags.append(f"several: the file holds {count} invoices, and this is the first")
    return _for_the_ledger(invoice)


def as_text(data: bytes) -> str:
    """XML of any kind, as rows of labels and values."""

    def rows() -> Iterator[str]:
        for element in _parsed(data).iter():
            text = " ".join((element.text or "").split())
            yield _words(element.tag) + (f": {text}" if text else "")
            yield from (f"{_words(name)}: {value}" for name, value in element.attrib.items())

    return "\n".join(rows())


def _parsed(data: bytes) -> Element:
    try:
        element: Element = fromstring(data.lstrip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise Unreadable(f"the XML is damaged: {error}") from error
    return element


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", _local(name))


def _stated(file: str, root: Node) -> Invoice:
    values = {name: root.text(name) for name in _TEXTS}
    amounts = {name: root.number(name) for name in _AMOUNTS}
    dates = {name: root.date(name) for name in _DATES}
    invoice = Invoice.model_validate({"file": file, "source": "xml", **values, **amounts, **dates})
    places = {name: root.evidence(name) for name in (*_TEXTS, *_DATES, *_AMOUNTS)}
    invoice.evidence = {name: place for name, place in places.items() if place}
    invoice.tax_ids = [
        text.replace(" ", "") for text in root.texts("tax_ids") if text[:2].isalpha()
    ]
    invoice.buyer_tax_ids = root.texts("buyer_ids")
    invoice.accounts = list(filter(None, map(_account, root.all("accounts"))))
    invoice.taxes = [
        Tax(rate=node.number("tax.rate"), base=node.number("tax.base"), amount=amount)
        for node in root.all("taxes")
        if (amount := node.number("tax.amount")) is not None
    ]
    invoice.lines = [
        Line(
            description=node.text("line.description") or "",
            quantity=node.number("line.quantity"),
            unit_price=node.number("line.price"),
            amount=amount,
        )
        for node in root.all("lines")
        if (amount := node.number("line.amount")) is not None
    ]
    return invoice


def _account(node: Node) -> str:
    number = (node.text("account.number") or "").replace(" ", "").upper()
    bank = node.text("account.bank")
    return f"{bank} {number}" if bank and number and not _is_iban(number) else number


def _is_iban(number: str) -> bool:
    return bool(re.fullmatch(r"[A-Z]{2}\d\d[A-Z\d]+", number))


def _for_the_ledger(invoice: Invoice) -> Invoice:
    """A credit note states its amounts as positive, and the ledger has them negative."""

    def signed(amount: Decimal) -> Decimal:
        return ZERO - amount if invoice.type == "credit_note" else ZERO + amount

    for name in (name for name in _AMOUNTS if getattr(invoice, name) is not None):
        setattr(invoice, name, signed(getattr(invoice, name)))
    for part in invoice.taxes:
        part.amount, part.base = signed(part.amount), part.base and signed(part.base)
    for line in invoice.lines:
        line.amount = signed(line.amount)
    if invoice.type == "invoice" and (invoice.total or 0) < 0:
        invoice.type = "credit_note"
    invoice.accounts = list(dict.fromkeys(invoice.accounts))
    invoice.ibans = list(filter(_is_iban, invoice.accounts))
    return invoice
