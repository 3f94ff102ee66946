"""Italy's FatturaPA, version 1.2."""

from ..records import ZERO, Invoice
from .checks import check_lines, rounding_of_lines
from .node import Node

_HEAD = "FatturaElettronicaBody/DatiGenerali/DatiGeneraliDocumento"
PATHS = {
    "bodies": "FatturaElettronicaBody",
    "type": f"{_HEAD}/TipoDocumento",
    "invoice_number": f"{_HEAD}/Numero",
    "issue_date": f"{_HEAD}/Data",
    "due_date": "//DataScadenzaPagamento",
    "currency": f"{_HEAD}/Divisa",
    "seller": "//CedentePrestatore/DatiAnagrafici/Anagrafica/Denominazione",
    "buyer": "//CessionarioCommittente/DatiAnagrafici/Anagrafica/Denominazione",
    "seller.person": "//CedentePrestatore/DatiAnagrafici/Anagrafica",
    "buyer.person": "//CessionarioCommittente/DatiAnagrafici/Anagrafica",
    "first_name": "Nome",
    "surname": "Cognome",
    "seller.id": "//CedentePrestatore/DatiAnagrafici/IdFiscaleIVA/*",
    "buyer.id": "//CessionarioCommittente/DatiAnagrafici/IdFiscaleIVA/*",
    "total": f"{_HEAD}/ImportoTotaleDocumento",
    "withheld": f"{_HEAD}/DatiRitenuta/ImportoRitenuta",
    "rounding": f"{_HEAD}/Arrotondamento",
    "contributions": f"{_HEAD}/DatiCassaPrevidenziale/ImportoContributoCassa",
    "instalments": "//DettaglioPagamento/ImportoPagamento",
    "split_payment": "//DatiRiepilogo[EsigibilitaIVA='S']/Imposta",
    "base_rounding": "//DatiRiepilogo/Arrotondamento",
    "po_number": "//DatiOrdineAcquisto/IdDocumento",
    "payment_reference": "//DettaglioPagamento/CodicePagamento",
    "payments": "//DettaglioPagamento",
    "payment.method": "ModalitaPagamento",
    "payment.account": "IBAN",
    "taxes": "//DatiRiepilogo",
    "tax.rate": "AliquotaIVA",
    "tax.base": "ImponibileImporto",
    "tax.amount": "Imposta",
    "lines": "//DettaglioLinee",
    "line.description": "Descrizione",
    "line.quantity": "Quantita",
    "line.price": "PrezzoUnitario",
    "line.amount": "PrezzoTotale",
}
_CREDIT = ("TD04", "TD08")
_BY_THE_BUYER = {f"TD{code}" for code in (*range(16, 24), 27, 28, 29)}
_DEBITS = {f"MP{code:02}" for code in (9, 10, 11, 12, 16, 17, 19, 20, 21)}
"""With these ways to pay, the account is the buyer's."""


def keep_first_invoice(root: Node) -> int:
    """Returns how many there were."""
    bodies = root.all("bodies")
    for body in bodies[1:]:
        root.element.remove(body.element)
    return len(bodies)


def read(root: Node, invoice: Invoice) -> None:
    code = root.text("type")
    invoice.type = "credit_note" if code in _CREDIT else "invoice"
    if code in _BY_THE_BUYER:
        invoice.type = "self_billed_invoice"
        invoice.flags.append(f"type: a {code} is made for the tax office, and asks for no payment")
    invoice.seller = invoice.seller or _person(root, "seller")
    invoice.buyer = invoice.buyer or _person(root, "buyer")
    invoice.tax_ids = list(filter(None, ["".join(root.texts("seller.id"))]))
    invoice.buyer_tax_ids = list(filter(None, ["".join(root.texts("buyer.id"))]))
    transfers = (p for p in root.all("payments") if p.text("payment.method") not in _DEBITS)
    invoice.accounts = [number for p in transfers for number in p.texts("payment.account")]
    if not invoice.taxes:
        return

    invoice.net = sum(part.base or 0 for part in invoice.taxes) + ZERO
    invoice.tax = sum(part.amount for part in invoice.taxes) + ZERO
    lines = sum(line.amount for line in invoice.lines) + root.sum("contributions")
    slack = rounding_of_lines(invoice)
    invoice.flags += check_lines(lines + root.sum("base_rounding"), invoice.net, slack)
    # The stated total is optional, and some sellers take what is withheld off it.
    gross, withheld, rounding = (
        invoice.net + invoice.tax,
        root.sum("withheld"),
        root.sum("rounding"),
    )
    if invoice.total in (None, gross + rounding, gross + rounding - withheld):
        invoice.total = gross
    left = invoice.total + rounding - withheld - root.sum("split_payment")
    invoice.amount_due = root.sum("instalments") if root.all("instalments") else left
    if invoice.amount_due != left:
        invoice.flags.append(f"due: {left} is left to pay, not {invoice.amount_due}")


def _person(root: Node, party: str) -> str | None:
    parts = (p.text(n) for p in root.all(f"{party}.person") for n in ("first_name", "surname"))
    return " ".join(filter(None, parts)) or None
