"""Telling when one fact repeats or contradicts another, from its wording alone.

A statement is read as a frame and a value: "Acme's terms are 30 days" gives `acme term is _` and
`30 day`. Facts with one frame share an entry. The rules are narrow on purpose: a contradiction
that is missed shows both facts with their dates, while a false one would hide a truth.
"""

import re
import unicodedata
from typing import NamedTuple

from emaos.memory.entries import KEPT, entry_id
from emaos.store.memories import Entry, Source, Superseded

_NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|twelve|fourteen|fifteen|twenty|thirty|forty|"
    "fifty|sixty|ninety|hundred|thousand|million"
)
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_NUMBER = rf"(?:[-+]?\d[\d.,]*|(?i:(?:{_NUMBER_WORDS})(?:-\w+)?))"
_UNIT = r"(?i:%|percent|(?:minute|hour|day|week|month|year|euro|dollar|pound)s?|eur|usd|gbp|chf)"
_QUANTITY = rf"(?:{_NUMBER} ?{_UNIT}|(?:[$€£]|EUR|USD|GBP|CHF) ?{_NUMBER})(?= |$)"
_PIECE = rf"(?:(?=\S*[\d@])\S+|{_NUMBER}|{_UNIT}|(?i:{_MONTHS}|net|am|pm))(?= |$)"
_FIGURE = rf"{_PIECE}(?: {_PIECE})*"
_NAME = r"[A-ZÀ-Þ]\S*(?: [A-ZÀ-Þ]\S*)*"

_FIGURE_GIVEN = re.compile(rf" is (?:due )?(?:(?:on|at|in|by|within) )?({_FIGURE})")
_NAME_GIVEN = re.compile(rf" is (?:(?:in|at) )?({_NAME})$")
_PLACE_GIVEN = re.compile(rf" is (?:based|located|headquartered) (?:in|at) ({_NAME})$")
_QUANTITIES = re.compile(rf"(?<= )({_QUANTITY})")
_PAST = re.compile(
    r"\b(?<!is )(?:\w+[^e\W]ed|was|were|had|did|paid|sent|spent|bought|sold|took|gave|got|made|"
    r"lost|won|went|came|rose|fell|grew|ran|cost)\b"
)
_BECAME = re.compile(r" (?:ha(?:s|ve) )?(?:been )?changed (?:from (?:\S+ ){1,4}?)?to ")
_NEGATION = re.compile(r"n't\b| (?:not|never|no longer)\b")
_FILLER = re.compile(r"\b(?i:the|now|currently|still|anymore|does|do) | (?:now|anymore)$")
_CHANGE = re.compile(r"(?i)\b(?:now|from now on|instead|changed)\b")
_ONE_OF_SEVERAL = re.compile(
    rf"(?i)^\W*(?:an?|one|another) |\balso\b|\ban? [$€£]?{_NUMBER}[ -]?{_UNIT}"
)
_OF = re.compile(r"^(.+?) (?:of|for|at|with) (.+)$")


class Statement(NamedTuple):
    frame: str
    value: str
    is_sole: bool
    """It says what something is, which rules out any other value."""


def read(text: str) -> Statement:
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    sentence = " ".join(filter(None, (word.strip('.,;:!"()') for word in text.split())))
    sentence, negations = _NEGATION.subn("", sentence)
    is_definite = bool(
        re.match(r"(?i)the |our |(?!an? |one |another )(?:\S+ ){0,3}\S+'s ", sentence)
    )
    sentence = _BECAME.sub(" is ", _FILLER.sub("", sentence)).replace(" are ", " is ")
    subject, verb, rest = sentence.partition(" is ")
    if verb:
        sentence = _OF.sub(r"\2 \1", subject) + verb + rest
    found = _value_in(sentence, is_definite)
    start, end = found.span(1) if found else (0, 0)
    is_sole = bool(found and found.re is not _QUANTITIES)
    frame = f"{sentence[:start]}{'_' if found else ''}{sentence[end:]}"
    return Statement(_bare(frame), "not " * negations + _bare(sentence[start:end]), is_sole)


def _value_in(sentence: str, is_definite: bool) -> re.Match[str] | None:
    given = _FIGURE_GIVEN.search(sentence) or _PLACE_GIVEN.search(sentence)
    if given := given or (_NAME_GIVEN.search(sentence) if is_definite else None):
        return given
    quantities = [] if _PAST.search(sentence) else [*_QUANTITIES.finditer(sentence)]
    return quantities[-1] if quantities else None  # Two past events can both have happened.


def _bare(words: str) -> str:
    return re.sub(r"'s?(?= |$)|(?<=[a-z]{3})s\b", "", words.casefold())


def fact(text: str, source: Source) -> Entry:
    return Entry(id=entry_id(read(text).frame), kind="semantic", text=text, sources=[source])


def beside(entry: Entry) -> Entry:
    """Under an id of its own, for when its frame's entry holds a fact that may be true too."""
    frame, value, _ = read(entry.text)
    return entry.model_copy(update={"id": entry_id(frame, value.removeprefix("not "))})


def can_both_hold(old: Entry, new: Entry) -> bool:
    """For two facts with one frame. A thing has one price, but may come in many sizes."""
    older, newer = sorted((old, new), key=lambda entry: entry.date)
    values = {read(entry.text).value.removeprefix("not ") for entry in (older, newer)}
    if len(values) == 1:
        return False
    if _ONE_OF_SEVERAL.search(newer.text) or read(newer.text).value.startswith("not "):
        return True
    return not (read(newer.text).is_sole or _CHANGE.search(newer.text))


def combined(old: Entry, new: Entry) -> Entry:
    """Goes by their dates, so the order in which they arrive does not matter."""
    if new.kind == "working":
        return new
    older, newer = sorted((old, new), key=lambda entry: entry.date)
    if new.kind == "semantic" and read(old.text)[:2] != read(new.text)[:2]:
        return superseding(older, newer)
    sources = {source.name: source for source in (*older.sources, *newer.sources)}
    by_date = sorted(sources.values(), key=lambda source: source.date)
    earlier = older.superseded + [text for text in newer.superseded if text not in older.superseded]
    return newer.model_copy(update={"sources": by_date[-KEPT:], "superseded": earlier[-KEPT:]})


def superseding(old: Entry, new: Entry) -> Entry:
    last = Superseded(text=old.text, source=old.source, date=old.date)
    earlier = {(s.date, s.text): s for s in (*old.superseded, *new.superseded, last)}
    return new.model_copy(update={"superseded": [earlier[key] for key in sorted(earlier)][-KEPT:]})
