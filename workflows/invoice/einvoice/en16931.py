"""Reads an EN 16931 e-invoice: CII (Factur-X, ZUGFeRD 1 and 2, XRechnung) or UBL."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from emaos.documents import Unreadable

from .records import Evidence, Invoice, Kind, Line, Tax

# Where each value is, as paths without namespaces. The first path that matches counts.
_SUMS = (
    "//SpecifiedTradeSettlementHeaderMonetarySummation/{0} "
    "//ApplicableSupplyChainTradeSettlement/SpecifiedTradeSettlementMonetarySummation/{0}"
)
_HEAD = "ExchangedDocument/{0} HeaderExchangedDocument/{0}"
_CII = {
    "type": _HEAD.format("TypeCode"),
    "invoice_number": _HEAD.format("ID"),
    "issue_date": _HEAD.format("IssueDateTime/DateTimeString"),
    "due_date": "//DueDateDateTime/DateTimeString",
    "seller": "//SellerTradeParty/Name",
    "buyer": "//BuyerTradeParty/Name",
    "currency": "//InvoiceCurrencyCode",
    "line_total": _SUMS.format("LineTotalAmount"),
    "charges": _SUMS.format("ChargeTotalAmount"),
    "allowances": _SUMS.format("AllowanceTotalAmount"),
    "net": _SUMS.format("TaxBasisTotalAmount"),
    "tax": _SUMS.format("TaxTotalAmount"),
    "total": _SUMS.format("GrandTotalAmount"),
    "tax_ids": "//SellerTradeParty/SpecifiedTaxRegistration/ID[@schemeID='VA']",
    "ibans": "//PayeePartyCreditorFinancialAccount/IBANID",
    "taxes": "//ApplicableHeaderTradeSettlement/ApplicableTradeTax "
    "//ApplicableSupplyChainTradeSettlement/ApplicableTradeTax",
    "tax.rate": "RateApplicablePercent ApplicablePercent",
    "tax.base": "BasisAmount",
    "tax.amount": "CalculatedAmount",
    "lines": "//IncludedSupplyChainTradeLineItem",
    "line.description": "SpecifiedTradeProduct/Name",
    "line.quantity": "//BilledQuantity",
    "line.price": "//NetPriceProductTradePrice/ChargeAmount",
    "line.amount": "//LineTotalAmount",
}
_PARTY = "{0}/Party/PartyLegalEntity/RegistrationName {0}/Party/PartyName/Name"
_UBL = {
    "type": "InvoiceTypeCode CreditNoteTypeCode",
    "invoice_number": "ID",
    "issue_date": "IssueDate",
    "due_date": "DueDate PaymentMeans/PaymentDueDate",
    "seller": _PARTY.format("AccountingSupplierParty"),
    "buyer": _PARTY.format("AccountingCustomerParty"),
    "currency": "DocumentCurrencyCode",
    "line_total": "LegalMonetaryTotal/LineExtensionAmount",
    "charges": "LegalMonetaryTotal/ChargeTotalAmount",
    "allowances": "LegalMonetaryTotal/AllowanceTotalAmount",
    "net": "LegalMonetaryTotal/TaxExclusiveAmount",
    "tax": "TaxTotal/TaxAmount",
    "total": "LegalMonetaryTotal/TaxInclusiveAmount LegalMonetaryTotal/PayableAmount",
    "tax_ids": "AccountingSupplierParty/Party/PartyTaxScheme/CompanyID",
    "ibans": "PaymentMeans/PayeeFinancialAccount/ID",
    "taxes": "TaxTotal/TaxSubtotal",
    "tax.rate": "TaxCategory/Percent Percent",
    "tax.base": "TaxableAmount",
    "tax.amount": "TaxAmount",
    "lines": "InvoiceLine CreditNoteLine",
    "line.description": "Item/Name",
    "line.quantity": "InvoicedQuantity CreditedQuantity",
    "line.price": "Price/PriceAmount",
    "line.amount": "LineExtensionAmount",
}
_SYNTAXES = {
    "CrossIndustryInvoice": _CII,
    "CrossIndustryDocument": _CII,
    "Invoice": _UBL,
    "CreditNote": _UBL,
}
# UNTDID 1001. Any other code is some kind of invoice.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("81", "83", "261", "262", "296", "308", "381", "396", "532"), "credit_note"),
    **dict.fromkeys(("220", "310", "325"), "other"),
    "389": "self_billed_invoice",
}
_CORRECTED = "384"
_LARGEST = Decimal(10) ** 15


class _Node:
    def __init__(self, element: Element, paths: dict[str, str]) -> None:
        self.element, self.paths = element, paths

    def all(self, name: str) -> list["_Node"]:
        paths = (path.replace("//", ".//") for path in self.paths[name].split())
        found = next(filter(None, map(self.element.findall, paths)), [])
        return [_Node(element, self.paths) for element in found]

    def texts(self, name: str, currency: str | None = None) -> list[str]:
        elements = (node.element for node in self.all(name))
        kept = (e for e in elements if not currency or e.get("currencyID", currency) == currency)
        return [" ".join(e.text.split()) for e in kept if e.text and e.text.strip()]

    def text(self, name: str, currency: str | None = None) -> str | None:
        return next(iter(self.texts(name, currency)), None)

    def number(self, name: str, currency: str | None = None) -> Decimal | None:
        if (text := self.text(name, currency)) is None:
            return None
        try:
            if abs(number := Decimal(text)) < _LARGEST:
                return number
        except ArithmeticError:
            pass
        raise Unreadable(f"the e-invoice is damaged: its {name} '{text[:40]}' is not an amount")


def read_einvoice(file: str, data: bytes) -> Invoice | None:
    """None for XML that is no e-invoice. Raises `Unreadable`."""
    try:
        element = fromstring(data.lstrip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise Unreadable(f"the XML is damaged: {error}") from error
    for each in element.iter():
        each.tag = each.tag.rpartition("}")[2]
    if element.tag not in _SYNTAXES:
        return None
    root = _Node(element, _SYNTAXES[element.tag])
    code = root.text("type") or ("381" if element.tag == "CreditNote" else "380")
    kind = "credit_note" if element.tag == "CreditNote" else _KINDS.get(code, "invoice")
    currency = root.text("currency")

    def amount(node: _Node, name: str) -> Decimal | None:
        value = node.number(name, currency)
        if value is None:
            return None
        return (0 - value if kind == "credit_note" else value) + Decimal("0.00")

    accounts = [text.replace(" ", "").upper() for text in root.texts("ibans")]
    invoice = Invoice(
        file=file,
        source="xml",
        type=kind,
        seller=root.text("seller"),
        buyer=root.text("buyer"),
        invoice_number=root.text("invoice_number"),
        issue_date=_date(root.text("issue_date")),
        due_date=_date(root.text("due_date")),
        currency=currency,
        net=amount(root, "net"),
        tax=amount(root, "tax"),
        total=amount(root, "total"),
        tax_ids=[text.replace(" ", "") for text in root.texts("tax_ids") if text[:2].isalpha()],
        ibans=[
            text for text in dict.fromkeys(accounts) if text[:2].isalpha() and text[2:4].isdigit()
        ],
        taxes=[
            Tax(rate=node.number("tax.rate"), base=amount(node, "tax.base"), amount=value)
            for node in root.all("taxes")
            if (value := amount(node, "tax.amount")) is not None
        ],
        lines=[
            Line(
                description=node.text("line.description") or "",
                quantity=node.number("line.quantity"),
                unit_price=node.number("line.price"),
                amount=value,
            )
            for node in root.all("lines")
            if (value := amount(node, "line.amount")) is not None
        ],
    )
    for name in ("seller", "invoice_number", "issue_date", "currency", "net", "tax", "total"):
        if text := root.text(name, currency):
            tag = root.all(name)[0].element.tag
            invoice.evidence[name] = Evidence(page=None, text=f"{tag}: {text}")
    changes = (amount(root, "charges") or 0) - (amount(root, "allowances") or Decimal(0))
    invoice.flags += _check_sums(invoice, amount(root, "line_total"), changes)
    invoice.flags += _check_heading(invoice, code, root.text("issue_date"))
    if kind == "invoice" and invoice.total and invoice.total < 0:
        invoice.type = "credit_note"
    return invoice


def _date(text: str | None) -> date | None:
    try:
        return date.fromisoformat((text or "")[:10])
    except ValueError:
        return None


def _check_heading(invoice: Invoice, code: str, issued: str | None) -> Iterator[str]:
    if issued and not invoice.issue_date:
        yield f"impossible_date: there is no such day as {issued[:40]}"
    for name in ("seller", "invoice_number", "issue_date", "currency", "total"):
        if name not in invoice.evidence:
            yield f"missing: the e-invoice has no {name.replace('_', ' ')}"
    total = invoice.total or 0
    if invoice.type == "other":
        yield f"not_an_invoice: its type code is {code}"
    elif invoice.type == "credit_note" and total > 0:
        yield "sign: a credit note with negative amounts may be a charge or a credit"
    elif code == _CORRECTED and total > 0:
        yield "type: it corrects an earlier invoice, which may be booked already"


def _check_sums(invoice: Invoice, line_total: Decimal | None, changes: Decimal) -> Iterator[str]:
    net, tax, total = invoice.net, invoice.tax or 0, invoice.total
    lines = sum(line.amount for line in invoice.lines) if invoice.lines else line_total
    if line_total is not None and lines != line_total:
        yield f"lines: the {len(invoice.lines)} lines add up to {lines}, not {line_total}"
    elif net is not None and lines is not None and lines + changes != net:
        yield f"lines: the lines, charges and allowances add up to {lines + changes}, not {net}"
    before_tax = net if net is not None else (lines or 0) + changes
    if total is not None and before_tax + tax != total:
        yield f"sums: net {before_tax} and tax {tax} do not make the total {total}"
    if invoice.taxes and (parts := sum(part.amount for part in invoice.taxes)) != tax:
        yield f"tax: the taxes by rate add up to {parts}, not {tax}"
    slack = Decimal("0.01") * max(3, len(invoice.lines) // 2)
    for part in invoice.taxes:
        if part.rate and part.base and abs(part.base * part.rate / 100 - part.amount) > slack:
            yield f"tax: {part.amount} is not {part.rate}% of {part.base}"
