"""Reads a label, in any language of vocabulary.toml, as the meanings of its words."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from babel.numbers import is_currency

LONGEST_PHRASE = 4
LONGEST_WORD = 40
_PLAIN = str.maketrans({"ł": "l", "ø": "o", "æ": "ae", "đ": "d", "\u0131": "i"})


@dataclass(frozen=True)
class Label:
    text: str
    meanings: frozenset[str]
    unknown: int
    """How many of its words mean nothing to us."""
    foreign: bool
    """Whether it has a word that is not English."""

    def has(self, *meanings: str) -> bool:
        return not self.meanings.isdisjoint(meanings)

    def is_only(self, *meanings: str) -> bool:
        return not self.unknown and self.has(*meanings)


def fold(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def squeeze(text: str) -> str:
    """Only the letters and digits, for comparing values however they are set."""
    return "".join(filter(str.isalnum, fold(text)))


@lru_cache(maxsize=20_000)
def read_label(text: str) -> Label:
    spaced_out = re.sub(r"\b(?:\w ){3,}\w\b", lambda match: match[0].replace(" ", ""), text)
    plain = re.sub(
        r"\b[A-Z]{3}\b", lambda code: "" if is_currency(code[0]) else code[0], spaced_out
    )
    words = re.findall(r"[^\W\d_]+", fold(plain.replace("#", " no ")))
    words = [word if word in _terms() else _by_shape().get(_shape(word), word) for word in words]
    terms: list[str] = []
    unknown = 0
    while words:
        for size in range(min(LONGEST_PHRASE, len(words)), 0, -1):
            if (phrase := " ".join(words[:size])) in _terms():
                terms.append(phrase)
                break
        else:
            parts = _compound(phrase)
            terms += parts or _known_end(phrase)
            unknown += not parts and len(phrase) > 1
        del words[:size]
    meanings = frozenset(meaning for term in terms for meaning, _ in _terms()[term])
    foreign = any(all(language != "en" for _, language in _terms()[term]) for term in terms)
    return Label(text, meanings - {"filler"}, unknown, foreign)


@lru_cache(maxsize=20_000)
def _compound(word: str) -> list[str]:
    """The terms that make up the whole word, as in Rechnung-s-nummer."""
    if word in _terms():
        return [word] if len(word) > 2 or word in ("nr", "no") or not word.isascii() else []
    if len(word) <= LONGEST_WORD:
        for cut in range(len(word) - 2, 2 if word.isascii() else 1, -1):
            head, tail = word[:cut], word[cut:]
            if head in _terms() and (rest := _compound(tail) or _compound(tail.removeprefix("s"))):
                return [head, *rest]
    return []


def _known_end(word: str) -> list[str]:
    """A compound is a kind of its last part: a Handelsrechnung is a Rechnung."""
    endings = (word[cut:] for cut in range(3, min(len(word), LONGEST_WORD) - 4))
    return next(([ending] for ending in endings if ending in _terms()), [])


def _shape(word: str) -> str:
    """The same for a word and for what OCR makes of it: "lnclusive", "Itern"."""
    return word.replace("rn", "m").replace("l", "i")


@cache
def _by_shape() -> dict[str, str]:
    return {_shape(term): term for term in _terms() if len(term) > 3}


@cache
def _terms() -> dict[str, list[tuple[str, str]]]:
    terms = defaultdict(list)
    languages = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for language, meanings in languages.items():
        for meaning, listed in meanings.items():
            for term in listed.split(", "):
                terms[fold(term)].append((meaning, language))
    return dict(terms)
