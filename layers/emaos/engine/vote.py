"""Counting answers, whatever their case and spacing."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from emaos.base.encoding import digest, to_text


def ballot(answer: Any) -> str:
    """The same for two answers that differ only in case and spacing."""
    return digest(_plain(answer))


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain(part) for part in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def tally(answers: Iterable[Any]) -> dict[str, Any]:
    """Each answer is shown as it was first spelt. A tie has no winner."""
    spellings: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for answer in answers:
        if answer is not None:
            key = ballot(answer)
            spellings.setdefault(key, answer.strip() if isinstance(answer, str) else answer)
            counts[key] += 1
    votes = {to_text(spellings[key]): count for key, count in counts.most_common()}
    most = max(counts.values(), default=0)
    leaders = [spellings[key] for key, count in counts.items() if count == most]
    if len(leaders) > 1:
        return {"winner": None, "votes": votes, "tied": leaders}
    return {"winner": leaders[0] if leaders else None, "votes": votes}
