"""Tells the seller from the buyer, the bank and everyone else, by the signs on the page."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from ..records import Finding
from .lines import Table
from .names import LEGAL_FORM, is_address, name_key, names_in
from .parties import BUYING, Party, block
from .sheet import Sheet, Span
from .vocabulary import fold, read_label, squeeze

BLOCK_ROWS = 7
_HOST = re.compile(r"(?i)(?:@|www\.|://)([a-z0-9.-]{1,80})\.[a-z]{2,}")
_PHONE = re.compile(r"(?:\+\d|\(\d{2,5}\))[\d ()./-]{7,}$|\d{3}[.-]\d{3}[.-]\d{4}$")
_SENTENCE = re.compile(r"\S+(?: [a-zß-ÿ']+){2,}")
_STRAY_MARK = re.compile(r"[^\w .,&'()+/®\"„“”«»-]|_")
_IN_ANY_HOST = {"mail", "info", "shop", "example"}


class Sign(Enum):
    """What speaks for a name being the seller's."""

    LABELLED = auto()
    CALLED = auto()  # the seller, under the lines
    DOMAIN = auto()  # of the web or mail address
    PAYEE = auto()
    HEADS = auto()  # the page
    SENDER = auto()  # on the line over an address window
    FOOTER = auto()
    COMPANY = auto()
    DETAILS = auto()  # of tax, bank or contact
    ADDRESS = auto()


_WEIGHTS = {Sign.LABELLED: 7, Sign.DETAILS: 1, Sign.ADDRESS: 1}
_WEIGHTS |= dict.fromkeys((Sign.CALLED, Sign.DOMAIN, Sign.PAYEE), 3)
_WEIGHTS |= dict.fromkeys((Sign.HEADS, Sign.SENDER, Sign.FOOTER, Sign.COMPANY), 2)
Signs = set[Sign]
_BY_ROLE = {"seller": Sign.LABELLED, "seller_in_footer": Sign.CALLED, "payee": Sign.PAYEE}
# A buyer may have any of the others, but hardly these.
_SELLERS_OWN = {Sign.CALLED, Sign.DOMAIN, Sign.PAYEE, Sign.SENDER, Sign.FOOTER}


def find_seller(
    sheet: Sheet, table: Table | None, parties: list[Party], logo: bool, alone: bool, at_till: bool
) -> tuple[Finding, Party | None, Party | None]:
    """The finding, the seller, and the buyer where that is plain.

    `logo` says that the seller's name may be in a picture only, and `alone` that a name with no
    other beside it is the seller's. A till addresses no person.
    """
    buyers = [party for party in parties if "buyer" in party.roles]
    signs = _weigh(
        sheet, table, [p for p in parties if "seller" in p.roles or not p.roles & BUYING]
    )
    if not signs:
        return Finding(doubt="missing: no seller is named"), None, next(iter(buyers), None)
    best, *others = sorted(signs, key=lambda party: -_score(signs[party]))
    name, own = best.name.text, signs[best]
    addressed = [p for p in others if Sign.ADDRESS in signs[p] and (p.is_company or not at_till)]
    bought = any(party.roles & BUYING for party in parties)
    buyer_known = bought or (not addressed and (alone or Sign.DETAILS in own))
    wholes = [_wrapped(sheet, span, own) for span in best.spans if span.text == name]
    may_be_slogan = not best.is_company and (logo or _SENTENCE.fullmatch(name))
    first = _comes_first(sheet, best) and not may_be_slogan
    first |= at_till and best.is_company  # over it stand a brand, or somebody's handwriting
    # Twice in two rows, once under the seller's label, is one name and no slogan over a name.
    is_whole = Sign.LABELLED in own and len(wholes) > 1 and all(wholes) and len(set(wholes)) == 1

    # The buyer is known, and only one other party is on the page.
    is_the_other = bought and not may_be_slogan and bool(own & {Sign.ADDRESS, Sign.CALLED})
    is_the_other = is_the_other and not addressed and not any(p.is_company for p in others)

    doubt = None
    if rival := next((other for other in others if _rivals(signs[other], own)), None):
        doubt = f"seller: it could be {name} or {rival.name.text}"
    elif best in buyers:
        doubt = f"seller: {name} is also called the buyer"
    elif _STRAY_MARK.search(name) or name.count('"') % 2:
        doubt = f"seller: {name} has a mark that may be no part of the name"
    elif all(wholes) and not is_whole:
        doubt = f"seller: {name} may be only part of the name"
    elif not (is_the_other or _suffice(own, first, buyer_known, bool(addressed))):
        doubt = f"seller: nothing shows that {name} is the seller"

    buyers = [p for p in buyers if p is not best] or [p for p in parties if "us" in p.roles]
    addressed = [party for party in addressed if party.is_company] or addressed
    buyers = buyers or (addressed if len(addressed) == 1 else [])
    return best.name.finding(wholes[0] if is_whole else name, doubt), best, next(iter(buyers), None)


def _score(signs: Signs) -> int:
    return sum(_WEIGHTS[sign] for sign in signs)


def _suffice(signs: Signs, first: bool, buyer_known: bool, addressee: bool) -> bool:
    own = len(signs & _SELLERS_OWN)
    letterhead = first and Sign.HEADS in signs and len(signs) > 1
    if Sign.LABELLED in signs or own > 1 or (letterhead and buyer_known):
        return True
    backed = (own > 0 and _score(signs) > 4) or (
        letterhead and {Sign.DETAILS, Sign.ADDRESS} <= signs
    )
    return backed and (buyer_known or addressee)


def _rivals(other: Signs, best: Signs) -> bool:
    labels = {Sign.LABELLED, Sign.CALLED}
    # The addressee under a letterhead is no rival for being a company with an address.
    if other <= {Sign.COMPANY, Sign.ADDRESS} and {Sign.HEADS, Sign.DETAILS, Sign.ADDRESS} <= best:
        return False
    if _score(other) > _score(best) - 2 or other & labels:
        return True
    if Sign.HEADS in other and other & {Sign.COMPANY, Sign.ADDRESS} and best & labels:
        return True
    return Sign.COMPANY in other and (
        Sign.FOOTER in other
        or {Sign.DOMAIN, Sign.ADDRESS} <= other
        or {Sign.SENDER, Sign.DETAILS} <= other
        or (Sign.PAYEE in other and Sign.LABELLED not in best)
    )


def _comes_first(sheet: Sheet, party: Party) -> bool:
    """Whether nothing that could be another name, even an odd one, stands above this one."""
    return not any(
        cell.label.unknown and not cell.label.has("invoice", "credit", "receipt", "page")
        for row in sheet.rows[: party.top[0]]
        for cell in row.cells
        if ":" not in cell.text and not re.search(r"^\S*\d{3}\S*$|\b\d{4}$", cell.text)
    )


def _wrapped(sheet: Sheet, name: Span, signs: Signs) -> str | None:
    """The whole name, if the text around this one may be the rest of it."""
    if re.search(r"^[^:]*\w, $", name.before) or _goes_on(name):
        return name.cell.text  # "Hale, Webb & Co"
    over = next(sheet.above(name, 1), None) if not name.row.after_gap and not name.before else None
    if over and over in names_in(over) and not LEGAL_FORM.search(over.text):
        logo = name_key(over.text) in name_key(name.text)
        if not logo:
            return f"{over.text} {name.text}"
    under = next(block(sheet, name, 1), None)
    if not under or ":" in under.text or name.after or LEGAL_FORM.search(name.text):
        return None
    seam = {name.text.split()[-1].lower(), under.text.split()[0].lower()}
    confirmed = signs & {Sign.DOMAIN, Sign.PAYEE, Sign.FOOTER, Sign.LABELLED}
    runs_on = seam & {"&", "and", "und", "et", "für"} or LEGAL_FORM.search(f" {under.text}")
    if runs_on or (under in names_in(under) and not confirmed):
        return f"{name.text} {under.text}"
    return None


def _goes_on(name: Span) -> bool:
    """Whether a comma and more words follow, which are no address."""
    rest = name.after.removeprefix(", ")
    return rest != name.after and not LEGAL_FORM.search(name.text) and not re.search(r"[\d@]", rest)


def _weigh(sheet: Sheet, table: Table | None, parties: list[Party]) -> dict[Party, Signs]:
    hosts = {squeeze(part) for host in _HOST.findall(sheet.text) for part in host.split(".")}
    hosts = {host for host in hosts if len(host) > 3} - _IN_ANY_HOST
    signs = {party: {_BY_ROLE[r] for r in party.roles if r in _BY_ROLE} for party in parties}
    for party in parties:
        words = re.findall(r"\w+", fold(party.name.text))
        key, openings = name_key(party.name.text), {"".join(words[:n]) for n in (1, 2, 3)}
        if hosts & {key, *openings} or (len(key) > 5 and any(key in host for host in hosts)):
            signs[party].add(Sign.DOMAIN)
        for name in party.spans:
            signs[party].update(_signs_around(sheet, table, party, name))
    established = [p for p in parties if signs[p] and sheet.rows[p.top[0]].page == 1]
    first = min(established or parties, key=lambda party: party.top, default=None)
    if first and first.top[0] < (table.start if table else 8):
        signs[first].add(Sign.HEADS)
    return signs


def _is_detail(text: str) -> bool:
    labelled = read_label(text).has("registry", "bank", "contact")
    return bool(labelled or _HOST.search(text) or _PHONE.match(text))


def _signs_around(sheet: Sheet, table: Table | None, party: Party, name: Span) -> Iterator[Sign]:
    index = name.row.index
    if index > 2 and read_label(f"{name.before} {name.text}").has("bank"):
        return
    rows_to_lines = table.start - index - 1 if table else BLOCK_ROWS
    in_footer = rows_to_lines < 0
    under = block(sheet, name, BLOCK_ROWS if in_footer else min(rows_to_lines, BLOCK_ROWS))
    beside = [cell for cell in name.row.cells if in_footer and cell.start > name.end]
    texts = [cell.text for cell in (*beside[:1], *under, *beside[1:])]
    company = bool(LEGAL_FORM.search(name.text))
    addressed = any(map(is_address, texts[:3]))
    details = any(map(_is_detail, (name.after, *texts)))
    rest = name.after.strip(" ,-·•●")
    sender = (
        not name.before
        and is_address(rest)
        and re.search(r"\d\D+\d{3}.*[^\W\d]{2}|\d\D+\d{5}", rest) is not None
    )
    repeated = any(s.row.page == name.row.page and s.row.index < index - 5 for s in party.spans)
    shown = {
        Sign.COMPANY: company,
        Sign.DETAILS: details,
        Sign.ADDRESS: addressed or sender,
        Sign.SENDER: sender,
        Sign.FOOTER: in_footer and (repeated or (details and (company or addressed))),
    }
    yield from (sign for sign, holds in shown.items() if holds)
