"""Which entries are relevant to a query, and how much: by meaning and by exact words together."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from emaos.memory import words
from emaos.memory.entries import as_preference
from emaos.memory.index import Index, hashed
from emaos.providers.embedding import Vectors

CLOSE = 0.25
"""The cosine from which two texts are about the same thing."""
CHANCE = 0.02
"""Added for each tenfold past 100 entries: among more of them, some are close by chance."""
COVERED = 0.5
"""The share of a query's words, or of an entry's, that the other must have."""
RARE = 10
"""A name that no more entries than this (or than 1%) have picks those out."""
WORDS_WEIGHT, NAMES_WEIGHT, TAG_WEIGHT = 0.3, 0.3, 0.5
READ_LENGTH, EMBEDDED_LENGTH = 20_000, 2000


@dataclass
class Query:
    text: str
    names: set[str] = field(default_factory=set)
    """Besides those in the text."""
    step_tags: list[str] = field(default_factory=list)
    """An entry with one of these tags is relevant whatever it says."""
    without: list[str] = field(default_factory=list)
    """An entry with one of these tags never is."""

    def texts_to_embed(self) -> list[str]:
        """Whole, and its subject alone, since a shared turn of phrase is not relevance."""
        whole = _ends(self.text, EMBEDDED_LENGTH)
        return list(dict.fromkeys([whole, words.without_stop_words(whole).strip() or "?"]))


def ranked(index: Index, query: Query, vectors: Vectors, limit: int) -> dict[str, float]:
    """The relevant entries' ids with their scores, the best first."""
    count, text = len(index.ids), _ends(query.text, READ_LENGTH)
    terms = _Matches(index, asked := words.terms(text))
    names = _Matches(index, words.names(text) | query.names)
    is_tagged = _Matches(index, query.step_tags).count() > 0
    is_favoured = _Matches(index, map(as_preference, query.step_tags)).count() > 0
    share, shared = terms.share(), terms.count()
    of_entry = shared / np.maximum(np.bincount(index.owners, minlength=count), 1)

    meaning, of_subject = index.cosines(vectors[0]), index.cosines(vectors[-1])
    floor = CLOSE + CHANCE * np.log10(max(count / 100, 1))
    is_relevant = (of_subject >= CLOSE) & ((meaning + of_subject) / 2 >= floor)
    is_relevant |= is_tagged | (share >= COVERED)
    is_relevant |= (of_entry >= COVERED) & (shared > 1)
    for named in (names, _Matches(index, words.as_names(asked))):
        is_relevant |= named.count(rarer_than=max(RARE, count // 100)) > 0
    is_relevant &= _Matches(index, query.without).count() == 0
    scores = meaning + TAG_WEIGHT * (is_tagged | is_favoured)
    scores += WORDS_WEIGHT * share + NAMES_WEIGHT * names.share()
    rows = np.flatnonzero(is_relevant)[::-1]  # Of equals, the latest.
    best = rows[np.argsort(-scores[rows], kind="stable")[:limit]]
    return {index.ids[row]: round(float(scores[row]), 3) for row in best}


class _Matches:
    """Where these terms occur in the index."""

    def __init__(self, index: Index, terms: Iterable[str]) -> None:
        wanted, self._entries = np.unique(hashed(terms)), len(index.ids)
        found = np.isin(index.terms, wanted)
        self._owners = index.owners[found]
        self._which = np.searchsorted(wanted, index.terms[found])
        self._frequency = np.bincount(self._which, minlength=len(wanted))

    def count(self, rarer_than: float = np.inf) -> NDArray[np.float64]:
        return self._sum((self._frequency <= rarer_than).astype(float))

    def share(self) -> NDArray[np.float64]:
        """How much of the terms each entry has, a rare term counting for more."""
        weights = np.log((self._entries + 20) / (self._frequency + 1))
        return self._sum(weights / (weights.sum() or 1))

    def _sum(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(self._owners, weights[self._which], self._entries).astype(np.float64)


def _ends(text: str, length: int) -> str:
    """What a long task asks for stands before or after its material."""
    return text if len(text) <= length else f"{text[: length // 4]}\n{text[-length // 4 :]}"
