"""A dependency as a manifest declares it, and how its ecosystem orders versions."""

from dataclasses import dataclass
from typing import Any

import semver
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..records import Ecosystem


@dataclass(frozen=True)
class Dependency:
    ecosystem: Ecosystem
    name: str
    version: str | None
    """None unless the manifest allows exactly one."""
    wanted: str = ""
    """What to ask pip or npm for."""
    line: int | None = None


@dataclass(frozen=True)
class Include:
    """Another file of requirements, by its path from the manifest's folder."""

    path: str


@dataclass(frozen=True)
class NotUnderstood:
    entry: str


Entry = Dependency | Include | NotUnderstood


def package_key(ecosystem: str, name: str) -> tuple[str, str]:
    return ecosystem, canonicalize_name(name) if ecosystem == "PyPI" else name


def ordered(ecosystem: str, version: str) -> Any:
    """The version in a form that can be compared, or None if it is no version."""
    try:
        if ecosystem == "PyPI":
            return Version(Version(version).public)
        return semver.Version.parse(version, optional_minor_and_patch=True)
    except ValueError:
        return None
