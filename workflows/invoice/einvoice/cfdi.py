"""Mexico's CFDI, versions 3.3 and 4.0."""

from ..records import ZERO, Evidence, Invoice, Kind, Tax
from .checks import CENT, check_lines, rounding_of_lines
from .node import Node

_LOCAL = "Complemento/ImpuestosLocales"
PATHS = {
    "type": "TipoDeComprobante",
    "series": "Serie",
    "folio": "Folio",
    "stamp": "Complemento/TimbreFiscalDigital/UUID",
    "issue_date": "Fecha",
    "currency": "Moneda",
    "seller": "Emisor/Nombre",
    "buyer": "Receptor/Nombre",
    "seller.id": "Emisor/Rfc",
    "buyer.id": "Receptor/Rfc",
    "subtotal": "SubTotal",
    "discount": "Descuento",
    "tax": "Impuestos/TotalImpuestosTrasladados",
    "withheld": "Impuestos/TotalImpuestosRetenidos",
    "local_tax": f"{_LOCAL}/TotaldeTraslados",
    "local_withheld": f"{_LOCAL}/TotaldeRetenciones",
    "amount_due": "Total",
    "taxes": "Impuestos/Traslados/Traslado",
    "tax.rate": ".[TipoFactor='Tasa']/TasaOCuota",
    "tax.base": "Base",
    "tax.amount": "Importe",
    "lines": "Conceptos/Concepto",
    "line.description": "Descripcion",
    "line.quantity": "Cantidad",
    "line.price": "ValorUnitario",
    "line.amount": "Importe",
}
_KINDS: dict[str | None, Kind] = {"I": "invoice", "E": "credit_note"}


def read(root: Node, invoice: Invoice) -> None:
    invoice.type = _KINDS.get(root.text("type"), "other")
    if invoice.type == "other":  # A transfer of goods, a payslip, or the receipt of a payment.
        invoice.flags.append(f"not_an_invoice: its type code is {root.text('type')}")
    folio = root.text("folio")
    if number := f"{root.text('series') or ''}{folio}" if folio else root.text("stamp"):
        invoice.invoice_number = number
        invoice.evidence["invoice_number"] = Evidence(page=None, text=f"Folio or UUID: {number}")
    if not root.text("stamp"):
        invoice.notes.append("It has no stamp of the tax office.")
    invoice.tax_ids = [f"MX{number}" for number in root.texts("seller.id")]
    invoice.buyer_tax_ids = [f"MX{number}" for number in root.texts("buyer.id")]

    for part in invoice.taxes:
        part.rate = part.rate and round(part.rate * 100, 4)
    if local := root.sum("local_tax"):
        invoice.taxes.append(Tax(rate=None, base=None, amount=local))
    lines, subtotal = sum(line.amount for line in invoice.lines) + ZERO, root.sum("subtotal")
    invoice.flags += check_lines(lines, subtotal, rounding_of_lines(invoice))
    invoice.net, invoice.tax = subtotal - root.sum("discount"), root.sum("tax") + local
    invoice.total = invoice.net + invoice.tax  # What it calls its total is after withholding.
    left = invoice.total - root.sum("withheld") - root.sum("local_withheld")
    if invoice.amount_due is None or abs(invoice.amount_due - left) > CENT:
        invoice.flags.append(f"due: {left} is left to pay, not {invoice.amount_due}")
