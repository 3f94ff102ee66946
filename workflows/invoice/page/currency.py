"""Which currency a document is in. A sign that several countries use needs an address too."""

import re

from babel.numbers import get_currency_precision, get_territory_currencies

from ..records import Candidate, Finding
from .sheet import Sheet, Span

_CODES = """AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HRK HUF IDR
    ILS INR ISK JOD JPY KES KRW KWD LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RON RSD RUB
    SAR SEK SGD THB TND TRY TWD UAH USD VND XAF XOF ZAR"""
# Each sign with what it can mean, the commonest first.
_SIGNS = {code: code for code in _CODES.split()} | {
    "$": "USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD",
    "kr": "SEK NOK DKK ISK", "Kr": "SEK NOK DKK ISK", "¥": "JPY CNY", "Rs": "INR PKR LKR",
    "€": "EUR", "Euro": "EUR", "EURO": "EUR", "euro": "EUR", "euros": "EUR", "Eur": "EUR",
    "£": "GBP", "US$": "USD", "US $": "USD", "US Dollars": "USD", "US dollars": "USD",
    "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "S$": "SGD", "HK$": "HKD",
    "MX$": "MXN", "NT$": "TWD", "R$": "BRL", "Fr": "CHF", "zł": "PLN", "Kč": "CZK", "Ft": "HUF",
    "lei": "RON", "RM": "MYR", "Ringgit": "MYR", "RINGGIT": "MYR", "Rupees": "INR PKR LKR",
    "Rp": "IDR", "₹": "INR", "円": "JPY", "元": "CNY", "RMB": "CNY",
    "₩": "KRW", "₺": "TRY", "TL": "TRY", "₽": "RUB", "₪": "ILS", "₴": "UAH",
    "₱": "PHP", "฿": "THB", "₦": "NGN",
}  # fmt: skip
# Also words or abbreviations, so they count only beside an amount.
_WORDS = {
    "COP", "MAD", "PEN", "PHP", "RON", "RUB", "SAR", "TRY", "Fr", "Ft", "TL", "lei", "Euro", "EURO",
}  # fmt: skip

SIGN = "|".join(
    rf"(?<![A-Za-zÀ-ž])(?<![a-z]-)(?<![a-z]\.-){re.escape(sign)}(?![A-Za-zÀ-ž])"
    if sign[0].isalpha()
    else re.escape(sign)
    for sign in sorted(_SIGNS, key=len, reverse=True)
)
SIGN_PATTERN = re.compile(SIGN)


def same_currency(sign: str | None, other: str | None) -> bool:
    return not sign or not other or not set(_SIGNS[sign].split()).isdisjoint(_SIGNS[other].split())


def find_currency(
    sheet: Sheet, beside_total: tuple[str, Span] | None, beside_any: set[str], countries: set[str]
) -> Finding:
    printed: dict[str, Span] = {}
    declared: dict[str, Span] = {}
    for span, match in sheet.find(SIGN_PATTERN):
        if any(label.is_only("currency") for label in sheet.labels(span)):
            declared.setdefault(match[0], span)
        elif match[0] not in _WORDS or match[0] in beside_any:
            printed.setdefault(match[0], span)
    printed |= declared
    signs = dict([beside_total]) if beside_total else declared or printed
    if not signs:
        return Finding(doubt="missing: no currency is printed")

    sign, span = next(iter(signs.items()))
    codes = _SIGNS[sign].split()
    local = {code for country in countries for code in get_territory_currencies(country)}
    spelled_out = {_SIGNS[other] for other in printed}
    meant = [code for code in codes if code in spelled_out | local] or codes
    # "$" is what the page declares, or else writes beside an amount, whatever the addresses say.
    for named in (declared, beside_any):
        if narrowed := [code for code in meant if code in map(_SIGNS.get, named)]:
            meant = narrowed
            break

    doubt = None
    unused = not any(same_currency(sign, other) for other in beside_any)
    contending = [*signs, *declared, *(printed if unused else [])]
    if rivals := [other for other in contending if not same_currency(sign, other)]:
        doubt = f"currency: both {sign} and {rivals[0]} are printed"
    elif len(meant) > 1:
        doubt = f"currency: '{sign}' could be {' or '.join(meant[:3])}"
    elif get_currency_precision(meant[0]) > 2:
        doubt = f"currency: {meant[0]} has three decimals, which look like thousands"
    candidate = Candidate(printed=sign, value=meant[0], evidence=span.row.evidence)
    return Finding(candidates=[candidate], doubt=doubt)
