"""Poland's KSeF invoice, FA(2) and FA(3)."""

import re
from decimal import Decimal

from ..records import ZERO, Invoice, Tax
from .checks import check_lines, rounding_of_lines
from .node import Node

PATHS = {
    "type": "Fa/RodzajFaktury",
    "self_billed": "Fa/Adnotacje[P_17='1']",
    "invoice_number": "Fa/P_2",
    "issue_date": "Fa/P_1",
    "due_date": "Fa/Platnosc/TerminPlatnosci/Termin",
    "currency": "Fa/KodWaluty",
    "seller": "Podmiot1/DaneIdentyfikacyjne/Nazwa",
    "buyer": "Podmiot2/DaneIdentyfikacyjne/Nazwa",
    "seller.id": "Podmiot1/DaneIdentyfikacyjne/NIP",
    "buyer.id": "Podmiot2/DaneIdentyfikacyjne/NIP",
    "sums": "Fa/*",
    "total": "Fa/P_15",
    "added": "Fa/Rozliczenie/SumaObciazen",
    "deducted": "Fa/Rozliczenie/SumaOdliczen",
    "amount_due": "Fa/Rozliczenie/DoZaplaty",
    "is_paid": "Fa/Platnosc[Zaplacono='1'] Fa/Platnosc[ZnacznikZaplatyCzesciowej='2']",
    "paid": "Fa/Platnosc/ZaplataCzesciowa/KwotaZaplatyCzesciowej",
    "po_number": "Fa/WarunkiTransakcji/Zamowienia/NrZamowienia",
    "accounts": "Fa/Platnosc/RachunekBankowyFaktora Fa/Platnosc/RachunekBankowy",
    "account.number": "NrRB",
    "lines": "Fa/FaWiersz",
    "line.description": "P_7",
    "line.quantity": "P_8B",
    "line.price": "P_9A P_9B",
    "line.amount": "P_11 P_11A",
}
# Each net, P_13_n, has its tax in P_14_n. The schema allows either of two rates for some.
_RATES = {"1": (23, 22), "2": (8, 7), "3": (5,), "4": (4, 3)}


def read(root: Node, invoice: Invoice) -> None:
    kind = root.text("type") or "VAT"
    invoice.type = "self_billed_invoice" if root.all("self_billed") else "invoice"
    if kind.startswith("KOR") and (invoice.total or 0) >= 0:
        invoice.flags.append("type: it corrects an earlier invoice, which may be booked already")
    invoice.tax_ids = [f"PL{number}" for number in root.texts("seller.id")]
    invoice.buyer_tax_ids = [f"PL{number}" for number in root.texts("buyer.id")]
    # A Polish account's number is its IBAN without the country.
    invoice.accounts = [re.sub(r"^(?=\d{26}$)", "PL", number) for number in invoice.accounts]

    tags = [node.element.tag for node in root.all("sums") if node.element.tag.startswith("P_13_")]
    invoice.taxes = [_tax(root, tag.removeprefix("P_13_")) for tag in tags]
    if invoice.taxes:
        invoice.net = sum(part.base or 0 for part in invoice.taxes) + ZERO
        invoice.tax = sum(part.amount for part in invoice.taxes) + ZERO
    lines = sum(line.amount for line in invoice.lines) + ZERO
    if kind != "VAT":  # Those of a correction or a final invoice restate another document.
        invoice.lines = []
    elif invoice.lines and lines != invoice.total:
        invoice.flags += check_lines(lines, invoice.net, rounding_of_lines(invoice))

    if invoice.total is not None:
        asked = invoice.total + root.sum("added") - root.sum("deducted")
        if invoice.amount_due not in (None, max(asked, ZERO)):
            invoice.flags.append(f"due: {asked} is left to pay, not {invoice.amount_due}")
        invoice.amount_due = ZERO if root.all("is_paid") else asked - root.sum("paid")


def _tax(root: Node, n: str) -> Tax:
    sums = Node(root.element, {"base": f"Fa/P_13_{n}", "amount": f"Fa/P_14_{n}"})
    base, amount = sums.sum("base"), sums.sum("amount")
    rates = map(Decimal, _RATES.get(n, ()))
    rate = min(rates, key=lambda rate: abs(base * rate / 100 - amount), default=None)
    return Tax(rate=rate, base=base, amount=amount)
