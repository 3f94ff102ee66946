"""Holding what models say against the files."""

import re

from .records import Claim
from .repository import Repository

LEAST_CHARACTERS = 8
_NUMBERING = re.compile(r"^\s*(?:\d+\||[\w./-]+:\d+:) ?", re.MULTILINE)


def locate(lines: list[str], quote: str, near: int) -> range | None:
    """The lines, from 0, that hold the quotation whatever its spacing; of several, the nearest."""
    wanted = [
        squeezed for line in _NUMBERING.sub("", quote).split("\n") if (squeezed := _squeeze(line))
    ]
    filled = [(n, squeezed) for n, line in enumerate(lines) if (squeezed := _squeeze(line))]
    if not wanted:
        return None
    # A few characters stand almost anywhere, so they must be the whole line.
    is_short = len("".join(wanted)) < LEAST_CHARACTERS
    places = [
        range(filled[start][0], filled[start + len(wanted) - 1][0] + 1)
        for start in range(len(filled) - len(wanted) + 1)
        if all(
            part == filled[start + n][1] if is_short else part in filled[start + n][1]
            for n, part in enumerate(wanted)
        )
    ]
    return min(places, key=lambda place: abs(place.start + 1 - near), default=None)


def confirm(repository: Repository, claim: Claim) -> range | str:
    """The lines that the claim quotes, or else what is wrong with it."""
    if claim.file not in repository.files:
        return f"there is no file '{claim.file}'"
    place = locate(repository.lines(claim.file), claim.quote, claim.line)
    return place or f"the quote {claim.quote[:100]!r} is not in {claim.file}"


def _squeeze(line: str) -> str:
    return "".join(line.split())
