"""The two syntaxes of EN 16931: UBL (Peppol), and CII (Factur-X, ZUGFeRD). XRechnung is either."""

from decimal import Decimal

from ..records import Invoice, Kind
from .checks import check_lines
from .node import Node

_SUMS = (
    "//SpecifiedTradeSettlementHeaderMonetarySummation/{0} "
    "//ApplicableSupplyChainTradeSettlement/SpecifiedTradeSettlementMonetarySummation/{0}"
)
_HEAD = "ExchangedDocument/{0} HeaderExchangedDocument/{0}"
CII = {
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
    "prepaid": _SUMS.format("TotalPrepaidAmount"),
    "rounding": _SUMS.format("RoundingAmount"),
    "third_party": "",
    "amount_due": _SUMS.format("DuePayableAmount"),
    "po_number": "//ApplicableHeaderTradeAgreement/BuyerOrderReferencedDocument/IssuerAssignedID "
    "//ApplicableSupplyChainTradeAgreement/BuyerOrderReferencedDocument/ID",
    "payment_reference": "//PaymentReference",
    "buyer_ids": "//BuyerTradeParty/SpecifiedTaxRegistration/ID",
    "tax_ids": "//SellerTradeParty/SpecifiedTaxRegistration/ID[@schemeID='VA']",
    "accounts": "//PayeePartyCreditorFinancialAccount",
    "account.number": "IBANID ProprietaryID",
    "account.bank": "",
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
UBL = {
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
    "prepaid": "LegalMonetaryTotal/PrepaidAmount",
    "rounding": "LegalMonetaryTotal/PayableRoundingAmount",
    "third_party": "PrepaidPayment/PaidAmount",  # XRechnung's extension adds these to what is due.
    "amount_due": "LegalMonetaryTotal/PayableAmount",
    "po_number": "OrderReference/ID",
    "payment_reference": "PaymentMeans/PaymentID",
    "buyer_ids": "AccountingCustomerParty/Party/PartyTaxScheme/CompanyID",
    "tax_ids": "AccountingSupplierParty/Party/PartyTaxScheme/CompanyID",
    "accounts": "PaymentMeans/PayeeFinancialAccount",
    "account.number": "ID",
    "account.bank": "FinancialInstitutionBranch/ID",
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
# UNTDID 1001. Any other code is some kind of invoice.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("81", "83", "261", "262", "296", "308", "381", "396", "532"), "credit_note"),
    **dict.fromkeys(("220", "310", "325"), "other"),
    "389": "self_billed_invoice",
}
_CORRECTED = "384"


def read(root: Node, invoice: Invoice) -> None:
    is_credit = root.element.tag == "CreditNote"
    code = root.text("type") or "380"
    invoice.type = "credit_note" if is_credit else _KINDS.get(code, "invoice")
    if invoice.type == "other":
        invoice.flags.append(f"not_an_invoice: its type code is {code}")
    elif code == _CORRECTED and (invoice.total or 0) > 0:
        invoice.flags.append("type: it corrects an earlier invoice, which may be booked already")
    if invoice.po_number == "NA":  # What Peppol has a seller write where there is no order.
        invoice.po_number = None

    stated = root.number("line_total")
    lines = sum(line.amount for line in invoice.lines) if invoice.lines else stated
    if stated is not None and lines != stated:
        invoice.flags.append(f"lines: the lines add up to {lines}, not {stated}")
    elif lines is not None:
        changed = Decimal(lines + root.sum("charges") - root.sum("allowances"))
        invoice.flags += check_lines(changed, invoice.net)
        invoice.net = changed if invoice.net is None else invoice.net

    if invoice.total is not None:
        left = invoice.total - root.sum("prepaid") + root.sum("rounding")
        if invoice.amount_due is None:
            invoice.amount_due = left
        elif invoice.amount_due not in (left, left + root.sum("third_party")):
            invoice.flags.append(f"due: {left} is left to pay, not {invoice.amount_due}")
