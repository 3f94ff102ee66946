"""OSV records (ossf.github.io/osv-schema), and the versions that they affect."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from cvss import CVSS2, CVSS3, CVSS4, CVSSError
from pydantic import BaseModel

from ..records import SEVERITIES, Severity
from .dependency import ordered, package_key

_SCORERS = {"CVSS_V4": CVSS4, "CVSS_V3": CVSS3, "CVSS_V2": CVSS2}
_RATINGS: dict[str, Severity] = {
    "critical": "critical",
    "high": "high",
    "moderate": "medium",
    "medium": "medium",
    "low": "low",
    "none": "low",
}


class Package(BaseModel):
    ecosystem: str = ""
    name: str = ""


class Range(BaseModel):
    type: str
    events: list[dict[str, str]]


class Rating(BaseModel):
    type: str
    score: str


class Affected(BaseModel):
    package: Package = Package()
    ranges: list[Range] | None = None
    versions: list[str] | None = None
    severity: list[Rating] | None = None

    def events(self) -> Iterable[list[tuple[Any, str, str]]]:
        """For each range, its events in order: the version, the kind, and its text."""
        for range in self.ranges or []:
            events = [
                (self._bound(text), kind, text)
                for event in (range.events if range.type != "GIT" else [])
                for kind, text in event.items()
                if kind != "limit"
            ]
            # At one version, a fix ends the range before, and `last_affected` the one it begins.
            ranks = {"fixed": 0, "introduced": 1}
            readable = (event for event in events if event[0] is not None)
            yield sorted(readable, key=lambda event: (event[0], ranks.get(event[1], 2)))

    def _bound(self, text: str) -> Any:
        ecosystem = self.package.ecosystem
        lowest = "0.dev0" if ecosystem == "PyPI" else "0.0.0-0"  # "0" comes before a pre-release.
        return ordered(ecosystem, lowest if text == "0" else text)

    def includes(self, version: str) -> bool:
        ecosystem = self.package.ecosystem
        ours = ordered(ecosystem, version)
        if ours is None:
            return version in (self.versions or [])
        for events in self.events():
            passed = [
                kind
                for bound, kind, _ in events
                if bound < ours or (bound == ours and kind != "last_affected")
            ]
            if passed[-1:] == ["introduced"]:
                return True
        listed = (ordered(ecosystem, text) for text in self.versions or [])
        return any(other is not None and other == ours for other in listed)


class Advisory(BaseModel):
    id: str
    withdrawn: str | None = None
    aliases: list[str] | None = None
    summary: str | None = None
    details: str | None = None
    severity: list[Rating] | None = None
    affected: list[Affected] | None = None
    database_specific: dict[str, Any] | None = None

    @property
    def rating(self) -> Severity | None:
        if named := _RATINGS.get(str((self.database_specific or {}).get("severity", "")).lower()):
            return named
        inner = [rating for entry in self.affected or [] for rating in entry.severity or []]
        for rating in [*(self.severity or []), *inner]:
            with suppress(KeyError, CVSSError):
                return _RATINGS[_SCORERS[rating.type](rating.score).severities()[0].lower()]
        return None

    @property
    def cwe(self) -> str | None:
        return next(map(str, (self.database_specific or {}).get("cwe_ids") or []), None)


def _distinct(advisories: list[Advisory]) -> list[Advisory]:
    """Several databases may list one flaw. The record that rates it worst stands for them all."""
    flaws: list[tuple[set[str], list[Advisory]]] = []
    for advisory in advisories:
        names, records = {advisory.id, *(advisory.aliases or [])}, [advisory]
        for same in [flaw for flaw in flaws if flaw[0] & names]:
            flaws.remove(same)
            names, records = names | same[0], same[1] + records
        flaws.append((names, records))
    order = [*SEVERITIES, None]
    worst = ((min(records, key=lambda r: order.index(r.rating)), names) for names, records in flaws)
    return [one.model_copy(update={"aliases": sorted(names - {one.id})}) for one, names in worst]


class Database:
    def __init__(self, advisories: Iterable[Advisory]) -> None:
        self._entries: dict[tuple[str, str], list[tuple[Advisory, Affected]]] = defaultdict(list)
        for advisory in (advisory for advisory in advisories if not advisory.withdrawn):
            for entry in advisory.affected or []:
                key = package_key(entry.package.ecosystem, entry.package.name)
                self._entries[key].append((advisory, entry))

    def affecting(self, ecosystem: str, name: str, version: str) -> list[Advisory]:
        entries = self._entries.get(package_key(ecosystem, name), [])
        found = {advisory.id: advisory for advisory, entry in entries if entry.includes(version)}
        return _distinct([found[id] for id in sorted(found)])

    def upgrade(self, ecosystem: str, name: str, version: str) -> str | None:
        """The lowest later fix that the fewest advisories affect, if that is fewer than now."""
        if (ours := ordered(ecosystem, version)) is None:
            return None
        fixes = {
            # A fix that came in a pre-release is also in the release that followed it.
            bound.base_version if ecosystem == "PyPI" and bound.is_prerelease else text
            for _, entry in self._entries.get(package_key(ecosystem, name), [])
            for events in entry.events()
            for bound, kind, text in events
            if kind == "fixed" and bound > ours
        }
        choices = [version, *sorted(fixes, key=lambda fix: ordered(ecosystem, fix))]
        best = min(choices, key=lambda choice: len(self.affecting(ecosystem, name, choice)))
        return None if best == version else best
