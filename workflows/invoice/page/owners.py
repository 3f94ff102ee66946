"""Whose addresses, accounts and tax ids are on the page. The buyer's say nothing of the seller."""

from itertools import takewhile

from ..company import Company
from ..identifiers import find_ibans, find_tax_ids
from ..records import Invoice
from .countries import find_countries
from .currency import currencies_of
from .figures import DECIMALS
from .names import is_address
from .parties import Party, block
from .payment import find_bank_numbers
from .sheet import Sheet, Span
from .vocabulary import read_label, squeeze

ADDRESS_ROWS = 6


def place_seller(
    invoice: Invoice, sheet: Sheet, own: set[Span], theirs: set[Span], us: Company
) -> tuple[set[str], str | None]:
    """The countries that the seller may be in, and our currency if it is at home."""
    cells = [cell.text for cell in sheet.cells if cell not in theirs]
    if countries := find_countries(cells, invoice.ibans + invoice.tax_ids):
        return countries, us.currency if currencies_of(countries) == {us.currency} else None
    if any(is_address(cell.text) for cell in own):
        return set(), None
    return set(filter(None, [us.country])), us.currency


def cells_of(sheet: Sheet, parties: list[Party]) -> set[Span]:
    names = [name for party in parties for name in party.spans]
    blocks = (takewhile(_has_no_amount, block(sheet, name, ADDRESS_ROWS)) for name in names)
    return {name.cell for name in names}.union(*blocks)


def _has_no_amount(cell: Span) -> bool:
    return not DECIMALS.search(cell.row.text)


def read_identifiers(invoice: Invoice, sheet: Sheet, theirs: set[Span], us: Company) -> None:
    """`theirs` are the cells of the buyer's address."""

    def is_buyers(number: str, span: Span) -> bool:
        labels = (read_label(span.before), *sheet.labels(span))
        return us.owns(number) or any(label.has("yours") for label in labels)

    tax_ids, every_iban = find_tax_ids(sheet), find_ibans(sheet)
    ibans = {number: span for number, span in every_iban.items() if not is_buyers(number, span)}
    beside = (number for number, span in ibans.items() if span.cell in theirs)
    invoice.flags += [f"account: {number} stands in the buyer's address" for number in beside]
    invoice.buyer_tax_ids = [n for n, span in tax_ids.items() if span.cell in theirs or us.owns(n)]
    invoice.tax_ids = [number for number in tax_ids if number not in invoice.buyer_tax_ids]
    invoice.evidence |= {number: span.row.evidence for number, span in (ibans | tax_ids).items()}
    spans = find_bank_numbers(sheet, list(every_iban.values()))
    own = (span.text for span in spans if not is_buyers(span.text, span))
    numbers = dict.fromkeys(text for text in own if squeeze(text) not in "".join(every_iban))
    invoice.ibans = list(ibans)
    invoice.accounts = [*ibans, *([" ".join(numbers)] if numbers else [])]
