"""Which pieces of text could be a company's or a person's name."""

import re
from collections.abc import Iterator

from .countries import country_named
from .currency import SIGN_PATTERN
from .sheet import Span
from .vocabulary import read_label, squeeze

_ANY_CASE = (
    r"g?gmbh(?: ?& ?co\.?(?: ?kg)?)?|mbh|ug(?: \(haftungsbeschränkt\))?|ohg|gbr|e\. ?k|e\. ?v|a\.g"
    r"|(?:(?:pty|pvt|pte|co)\.?,? )?ltd|(?:private )?limited|llc|l\.l\.c|llp|plc|inc|incorporated"
    r"|corp|corporation|s\.?a\.?r\.?l|sàrl|eurl|sasu|s\.?r\.?l|s\.p\.a|s\.a\.s|s\.l\.u|s\.l"
    r"|s\.a(?:\. de c\.v)?|ltda|lda|b\.v|n\.v|v\.o\.f|bvba|sprl|sp\. ?z ?o\. ?o|s\.r\.o|a\.s|a/s"
    r"|aps|oyj?|kft|zrt|d\.o\.o|sdn\.? bhd|k\.k|a\.ş|şti"
)
_EXACT_CASE = r"AG|KG|SE|SA|SAS|SL|SpA|BV|NV|AB|AS|ASA|eG|LP|Co|OÜ"
LEGAL_FORM = re.compile(
    rf"(?<=[ ,])(?:(?i:{_ANY_CASE})|{_EXACT_CASE})(?![\w/-])\.?|株式会社|有限公司"
)
_SEPARATOR = re.compile(r" [-/] |\s*[·•●▪;]\s*|, ?|:(?!/) ?| \(?(?=(?:Tel|Phone|VAT|ABN)\b)")
_STREET = re.compile(
    r"(?i)\b(?:street|st|road|rd|avenue|ave|lane|ln|drive|way|blvd|boulevard|suite|floor|unit|box|rue"
    r"|calle|via|viale|rua|ul|jalan|jln|lot|place|square|park|court)\b|(?:str|stra(?:ss|ß)e|weg|platz|allee"
    r"|gasse|ring|straat|laan|gatan|vägen|vej|gade|veien)\b"
)
_LEAD_IN = re.compile(
    r"(?i)[\W_]*(?:.*\b(?:sold by|payable to|issued by|t\.n\.v\.|copyright)(?: \d{4})? )?"
)
_AFTER_NAME = re.compile(r"$| ?[(\d]| t/a | trading as | [a-z]+ [a-z]")
_IN_NO_NAME = re.compile(r"@|www\.|://|\d{4}|\d[.,]\d|[!?%]")
_HEADINGS = (
    "invoice", "credit", "receipt", "order", "other", "number", "date", "due", "subtotal", "page",
    "registry", "contact", "quantity", "amount", "paid", "buyer", "ship_to", "currency",
    "section",
)  # fmt: skip


def is_address(text: str) -> bool:
    if not re.search(r"\d", text) or not re.search(r"[^\W\d]{3}", text):
        return False
    numbered = re.match(
        r"(?:[A-Z]{1,2}[ -])?\d[\d -]*[A-Za-z]?,? |[^:]*\D \d{1,5} ?[A-Za-z]?(?:,| - | [·•●]|$)",
        text,
    )
    numbered = None if re.search(r": \+?\d", text[:24]) else numbered
    return bool(_STREET.search(text) or (numbered and read_label(text).unknown))


def name_key(name: str) -> str:
    """The same for "ACME Ltd." and "Acme"."""
    return squeeze(LEGAL_FORM.sub("", name)) or squeeze(name)


def names_in(cell: Span) -> Iterator[Span]:
    """A cell can hold a label, a name and an address, as in "From: Acme Ltd, 1 Mill Lane"."""
    start = cell.start
    ends = [span for span, _ in cell.find(_SEPARATOR)] + [Span(cell.row, cell.end, cell.end)]
    for separator in ends:
        if separator.text.startswith(",") and _runs_on(cell.row.text[separator.end : cell.end]):
            continue
        part = Span(cell.row, start, separator.start)
        start = separator.end
        if is_address(part.text) and not LEGAL_FORM.search(part.text):
            return
        if not separator.text.startswith(":") and (name := _trimmed(part)):
            yield name


def _runs_on(rest: str) -> bool:
    """Whether a comma lies inside a name, as in "Acme, Inc." and "Pike, Marsh & Teal LLP"."""
    form, partners = LEGAL_FORM.search(f" {rest}"), r"[^\d:]+ (?:&|and) [^\d:,]+"
    if form:
        return bool(re.fullmatch(rf"(?:{partners},? )?", rest[: form.start() - 1]))
    return bool(re.fullmatch(partners, rest)) and rest.replace(" and ", " ").istitle()


def _trimmed(part: Span) -> Span | None:
    """The part without what is around the name, or None if it reads like no name."""
    text = part.text
    lead = _LEAD_IN.match(text)
    start = lead.end() if lead else 0
    form = next(reversed(list(LEGAL_FORM.finditer(text, start))), None)
    if form and _AFTER_NAME.match(text, form.end()):
        end = form.end()
    else:
        end = len(re.sub(r"(?: \([^(]*\d[^(]*\))?[ *=#-]*$", "", text))
    name = text[start:end]
    words = name.split()
    if len(words) > 8 or sum(map(str.islower, words)) > 3 or _IN_NO_NAME.search(name):
        return None
    named = name_key(name) != squeeze(name) if form else _reads_as_name(name)
    return Span(part.row, part.start + start, part.start + end) if named else None


def _reads_as_name(text: str) -> bool:
    label = read_label(text)
    heading = len(label.meanings) >= label.unknown and label.has(*_HEADINGS)
    sentence = re.search(r"\w{5}\.$|\b[a-z]+\.$|(?i:^(?:thank|dear)\b)", text)
    numbered = re.search(r"\d\d", text) and (label.meanings or not re.search(r"[^\W\d]{4}$", text))
    if heading or sentence or numbered or country_named(text) or SIGN_PATTERN.fullmatch(text):
        return False
    return label.unknown > 0 and sum(map(str.isalpha, text)) > 2
