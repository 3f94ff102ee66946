"""Each pinned dependency against the advisories, and a patch for each pin that can be raised."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import PurePosixPath

from ..changes import Changes
from ..records import Audit, Edit, Finding, Gap, Patch
from ..repository import LINE_CHARACTERS, Repository
from . import manifests, sources
from .advisories import Advisory, Database
from .dependency import Dependency, Include, NotUnderstood, ordered, package_key

MAX_MANIFEST_BYTES = 20_000_000
VULNERABLE_COMPONENT = "CWE-1395"
UNRATED = "The advisory gives no severity, so it is taken as high."

Declared = list[tuple[str, Dependency]]
"""Dependencies, each after the name of its manifest."""


def audit(changes: Changes, folder: Repository, may_use_api: bool) -> Audit:
    repository, base = changes.repository, changes.base
    declared, gaps = declared_in(repository, filter(manifests.reader_for, repository.files))
    before = declared_in(base, filter(manifests.reader_for, base.files))[0]
    old = {(name, *_identity(dependency)) for name, dependency in before}
    is_new = [(changes.earlier(name), *_identity(d)) not in old for name, d in declared]
    gaps += _unpinned(declared, compress(declared, is_new))
    others = filter(manifests.is_of_another_kind, repository.files)
    gaps += [Gap(file=name, reason="dependencies of this kind are not checked") for name in others]
    pinned = [entry for entry in compress(declared, is_new) if _is_pinned(entry[1])]
    if not pinned:
        return Audit(gaps=gaps)
    try:
        if folder.files:
            advisories, unread = sources.from_files(folder)
            gaps += unread
        elif may_use_api:
            advisories = sources.from_api([dependency for _, dependency in pinned])
        else:
            raise sources.NoAdvisories("osv_api is false, and no advisories were given")
    except sources.NoAdvisories as problem:
        names, reason = dict(pinned), f"its dependencies were not checked: {problem}"
        return Audit(gaps=gaps + [Gap(file=name, reason=reason, is_failure=True) for name in names])

    by_version: dict[tuple[str, ...], Declared] = defaultdict(list)
    for name, dependency in pinned:
        by_version[_identity(dependency)].append((name, dependency))
    result, database = Audit(gaps=gaps, checked=len(by_version)), Database(advisories)
    for (ecosystem, package, version), places in by_version.items():
        if affecting := database.affecting(ecosystem, package, version):
            upgrade = database.upgrade(ecosystem, package, version)
            left = database.affecting(ecosystem, package, upgrade or version)
            unfixed = {name for flaw in left for name in (flaw.id, *(flaw.aliases or []))}
            _add(result, repository, places, affecting, upgrade, unfixed)
    return result


def declared_in(
    repository: Repository, names: Iterable[str], edits: Sequence[Edit] = ()
) -> tuple[Declared, list[Gap]]:
    """What these manifests and the files that they include declare, and what could not be read."""
    declared: Declared = []
    unread, names = [], list(names)
    for name in names:  # It grows as it goes.
        try:
            if repository.files[name].size > MAX_MANIFEST_BYTES:
                raise manifests.Unparsable(f"it is over {MAX_MANIFEST_BYTES // 10**6} MB")
            entries = manifests.read_manifest(name, repository.text(name, edits))
        except manifests.Unparsable as problem:
            unread.append((name, f"it cannot be parsed: {problem}"))
            continue
        for entry in entries:
            if isinstance(entry, Dependency):
                declared.append((name, entry))
            elif isinstance(entry, NotUnderstood):
                unread.append((name, f"this was not understood: {_shown(entry.entry)}"))
            elif (path := _included(name, entry)) not in repository.files:
                unread.append((name, f"it includes {_shown(entry.path)}, which was not given"))
            elif path not in names:
                names.append(path)
    return declared, [Gap(file=name, reason=why, is_failure=True) for name, why in unread]


def _included(manifest: str, include: Include) -> str:
    return posixpath.normpath(PurePosixPath(manifest).parent / include.path.replace("\\", "/"))


def _shown(entry: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", entry)[:200]  # No passwords.


def _identity(dependency: Dependency) -> tuple[str, str, str]:
    return *package_key(dependency.ecosystem, dependency.name), str(dependency.version)


def _is_pinned(dependency: Dependency) -> bool:
    return ordered(dependency.ecosystem, dependency.version or "") is not None


def _unpinned(declared: Declared, among: Iterable[tuple[str, Dependency]]) -> list[Gap]:
    """Those whose version no file in the same folder, or one above it, settles."""
    settled = {
        (PurePosixPath(name).parent, package_key(d.ecosystem, d.name))
        for name, d in declared
        if _is_pinned(d)
    }
    loose = defaultdict(list)
    for name, dependency in among:
        key = package_key(dependency.ecosystem, dependency.name)
        if not any((folder, key) in settled for folder in PurePosixPath(name).parents):
            loose[name].append(_shown(dependency.name))
    return [
        Gap(file=name, reason=f"no exact version, so not checked: {', '.join(packages)}")
        for name, packages in loose.items()
    ]


def _add(
    result: Audit,
    repository: Repository,
    places: Declared,
    advisories: list[Advisory],
    upgrade: str | None,
    unfixed: set[str],
) -> None:
    fixed, edits, by_hand = [], [], []
    for name, dependency in places:
        lines = repository.lines(name)
        numbers = manifests.lines_of(dependency, lines)
        for advisory in advisories:
            finding = _finding(name, numbers[0], lines[numbers[0] - 1], dependency, advisory)
            finding.id = f"D{len(result.findings) + 1}"
            finding.fixed_in = None if advisory.id in unfixed else upgrade
            result.findings.append(finding)
            fixed += [finding.id] if finding.fixed_in else []
        # Hashes can come only from the package manager.
        if manifests.is_lock(name) or any("--hash" in line for line in lines):
            by_hand.append(name)
        elif upgrade:
            edits += [_raise_pin(name, n, lines[n - 1], dependency, upgrade) for n in numbers]
    if edits := [edit for edit in edits if edit.new != edit.old]:
        dependency = places[0][1]
        patch = Patch(
            title=f"Upgrade {dependency.name} from {dependency.version} to {upgrade}",
            findings=fixed,
            edits=edits,
            ecosystem=dependency.ecosystem,
            package=dependency.name,
            note=f"Then regenerate {', '.join(by_hand)}." if by_hand else None,
        )
        result.patches.append(patch)


def _raise_pin(name: str, number: int, line: str, dependency: Dependency, upgrade: str) -> Edit:
    """Only the version that follows the name: one line may declare several packages."""
    package, version = manifests.name_pattern(dependency), manifests.version_pattern(dependency)
    between = r"""(?:\[[^]]*\])?[\s"':=@(v]*(?:\{[^{}]*?version[\s"'=]*)?"""
    pin = re.compile(rf"({package}{between}|^\s*version[\s\"'=]*){version}")
    new = pin.sub(lambda match: match[1] + upgrade, line)
    return Edit(file=name, line=number, old=line, new=new)


def _finding(name: str, number: int, line: str, dependency: Dependency, found: Advisory) -> Finding:
    details = " ".join((found.details or "").split())
    aliases = f"Also known as {', '.join(found.aliases)}." if found.aliases else ""
    notes = [found.summary or details[:300], aliases, "" if found.rating else UNRATED]
    return Finding(
        file=name,
        line=number,
        severity=found.rating or "high",
        cwe=found.cwe or VULNERABLE_COMPONENT,
        title=f"{dependency.name} {dependency.version} is affected by {found.id}",
        explanation=" ".join(filter(None, notes)),
        evidence=line.strip()[:LINE_CHARACTERS],
        found_by=["advisories"],
        package=dependency.name,
        version=dependency.version,
        advisory=found.id,
    )
