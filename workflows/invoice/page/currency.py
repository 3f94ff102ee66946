"""Which currency a document is in. A sign that several countries use needs an address too."""

import re
from collections.abc import Iterator
from functools import cache

from babel.numbers import get_currency_name, get_currency_precision, get_territory_currencies

from ..records import Finding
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


def codes_meant(text: str) -> list[str]:
    return list(names_in(text)) or list(names_in(text.upper()))


def names_in(text: str) -> Iterator[str]:
    """Every currency that a sign, a code or a name in the text can mean."""
    yield from _in_words(text)
    yield from (code for sign in SIGN_PATTERN.findall(text) for code in _SIGNS[sign].split())


def _in_words(text: str) -> list[str]:
    return [code for name, code in _names().items() if name in text.lower()]


@cache
def _names() -> dict[str, str]:
    """Such as "canadian dollar"."""
    names = {get_currency_name(code, 1, "en").lower(): code for code in _CODES.split()}
    return {name: code for name, code in names.items() if " " in name}


def currencies_of(countries: set[str]) -> set[str]:
    return {code for country in countries for code in get_territory_currencies(country)}


def find_currency(
    sheet: Sheet,
    beside_total: tuple[str, Span] | None,
    beside_any: set[str],
    countries: set[str],
    ours: str | None,
) -> Finding:
    """`countries` are the seller's, and `ours` is our currency if the seller is at home."""
    worded = set(_in_words(sheet.text))
    printed: dict[str, Span] = {}
    declared: dict[str, Span] = {}
    for span, match in sheet.find(SIGN_PATTERN):
        if any(label.is_only("currency") for label in sheet.labels(span)):
            declared.setdefault(match[0], span)
        elif match[0] not in _WORDS or match[0] in beside_any:
            printed.setdefault(match[0], span)
    printed |= declared
    signs = dict([beside_total]) if beside_total else declared or printed
    # A name may be no more than a mention, so it must not go against where the seller is.
    bare = {*worded, *filter(None, [ours]), *(currencies_of(countries) if worded else ())}
    if not signs and len(bare) == 1:
        [code] = bare
        return Finding(value=code, doubt=_too_precise(code))
    if not signs:
        return Finding(doubt="missing: no currency is printed")

    sign, span = next(iter(signs.items()))
    codes = _SIGNS[sign].split()
    spelled_out = {_SIGNS[other] for other in printed} | worded
    meant = [code for code in codes if code in {*spelled_out, *currencies_of(countries), ours}]
    meant = meant or codes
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
    doubt = doubt or _too_precise(meant[0])
    return Finding(value=meant[0], printed=sign, evidence=span.row.evidence, doubt=doubt)


def _too_precise(code: str) -> str | None:
    is_fine = get_currency_precision(code) <= 2
    return None if is_fine else f"currency: {code} has three decimals, which look like thousands"
