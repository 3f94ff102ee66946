"""npm's, Yarn's and pnpm's manifests and lock files."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ruamel.yaml import YAML

from .dependency import Dependency, Entry, NotUnderstood

_EXACT = re.compile(r"[=v\s]*(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)\s*")
_ALIAS = re.compile(r"npm:(@?[^@]+)@(.*)")
_YARN_ENTRY = re.compile(
    r'^"?(@?[^@\s"]+)@([^\s",]*).*:\s*\n(?: .*\n)*?  version:? "?([^"\s]+)', re.MULTILINE
)
_LAST_PACKAGE = re.compile(r"(?:^|[/>])((?:@[\w.-]+/)?[A-Za-z][\w.-]*)")
_PNPM_KEY = re.compile(r"/?((?:@[^/]+/)?[^/@]+)[@/]([^(_]+)")


def _declared(name: str, wanted: str) -> Dependency:
    alias = _ALIAS.fullmatch(wanted)
    name, version = alias.groups() if alias else (name, wanted)
    exact = _EXACT.fullmatch(version)
    return Dependency("npm", name, exact[1] if exact else None, wanted)


def package_json(text: str) -> Iterator[Dependency]:
    data = json.loads(text)
    for section in ("dependencies", "devDependencies", "optionalDependencies"):
        yield from (_declared(*entry) for entry in data.get(section, {}).items())
    for forced in (
        data.get("overrides"),
        data.get("resolutions"),
        data.get("pnpm", {}).get("overrides"),
    ):
        yield from _forced(forced or {})


def _forced(overrides: dict[str, Any], parent: str = "") -> Iterator[Dependency]:
    """A key may be a path to the package, and may end in the versions that it applies to."""
    for key, wanted in overrides.items():
        name = parent if key == "." else _LAST_PACKAGE.findall(key)[-1]
        if isinstance(wanted, dict):
            yield from _forced(wanted, name)
        elif not wanted.startswith("$"):  # That names an entry which is read anyway.
            yield replace(_declared(name, wanted), wanted="")


def package_lock(text: str) -> Iterator[Dependency]:
    data = json.loads(text)
    if "packages" not in data:
        yield from _nested(data)
    for path, package in data.get("packages", {}).items():
        _, is_installed, name = path.rpartition("node_modules/")
        if is_installed and not package.get("link"):
            yield _declared(package.get("name", name), package.get("version", ""))


def _nested(package: dict[str, Any]) -> Iterator[Dependency]:
    for name, inner in package.get("dependencies", {}).items():
        yield _declared(name, inner.get("version", ""))
        yield from _nested(inner)


def yarn_lock(text: str) -> Iterator[Entry]:
    for entry in re.findall(r"(?m)^(?!__metadata)[^\s#].*(?:\n[ \t].*)*", text):
        if not (match := _YARN_ENTRY.match(entry)):
            yield NotUnderstood(entry.splitlines()[0])
            continue
        name, wanted, version = match.groups()
        if not wanted.startswith("workspace:"):
            alias = _ALIAS.match(wanted)
            yield _declared(alias[1] if alias else name, version)


def pnpm_lock(text: str) -> Iterator[Dependency]:
    for document in YAML(typ="safe").load_all(text):
        for key in document.get("packages", {}):
            match = _PNPM_KEY.match(key)
            yield _declared(*match.groups()) if match else Dependency("npm", key, None)
