"""The countries that a seller's address and registrations point to."""

import re
from functools import cache

from babel import Locale

from .vocabulary import fold

_US_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]"
    "|T[NX]|UT|V[AT]|W[AIVY]"
)
_ZIP = r"\d{5}(?:-\d{4})?\b(?! (?!United)[A-ZÄÖÜ][a-zäöü])"  # "DE 80333 München" is not Delaware
_SIGNS = {
    "US": rf"[A-Za-z],? (?:{_US_STATES}),?  ?{_ZIP}|\bU\.?S\.?A\b|\bEIN\b",
    "CA": r"\b[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b|\b(?:HST|QST|TVQ)\b",
    "GB": r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b|\bUK\b",
    "AU": r"\bA\.?B\.?N\b|\b(?:NSW|VIC|QLD|WA|SA|TAS|ACT|NT),? \d{4}\b",
    "IN": r"\b(?:GSTIN|IFSC|CGST)\b",
    "MY": r"(?i:\bsdn\.? bhd\b)",
    "MX": r"\bRFC\b",
    "SG": r"\bUEN\b|\bSingapore \d{6}\b",
    "DK": r"\bCVR\b",
    "NO": r"\bMVA\b",
    "SE": r"(?i:\bbankgiro\b|\bf-skatt\b)",
    "JP": r"[\u3040-\u30ff〒]|請求書",
}
# Some countries' domains are sold to everyone.
_DOMAIN = re.compile(r"(?:@|www\.)[\w.-]+\.(?!ai|cc|co|fm|io|ly|me|sh|to|tv)([a-z]{2})\b(?!\.\w)")


def find_countries(cells: list[str], identifiers: list[str]) -> set[str]:
    """`identifiers` are IBANs and VAT numbers, which start with their country."""
    text = "  ".join(cells)
    found = {country for country, sign in _SIGNS.items() if re.search(sign, text)}
    parts = (re.split(r"[,·•/]| - ", cell)[-1] for cell in cells)
    found.update(code for part in parts if (code := country_named(part)))
    codes = {identifier[:2] for identifier in identifiers}
    codes |= {code.upper().replace("UK", "GB") for code in _DOMAIN.findall(text)}
    return found | (codes & set(_names().values()))


def country_named(text: str) -> str | None:
    return _names().get(fold(text).strip(" .0123456789"))


@cache
def _names() -> dict[str, str]:
    return {
        fold(name): code
        for language in ("de", "fr", "es", "it", "nl", "pt", "pl", "sv", "da", "en")
        for code, name in Locale(language).territories.items()
        if code.isalpha()
    }
