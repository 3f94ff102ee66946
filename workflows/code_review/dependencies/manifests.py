"""Which files declare dependencies, and where in them a version stands."""

import configparser
import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from ruamel.yaml.error import YAMLError

from ..records import Ecosystem
from . import npm, python
from .dependency import Dependency, Entry

Reader = Callable[[str], Iterable[Entry]]

_MANIFESTS: dict[str, Reader] = {
    "*requirements*.txt": python.requirements,
    "*requirements*.in": python.requirements,
    "*constraints*.txt": python.requirements,
    "requirements/*.txt": python.requirements,
    "requirements/*.in": python.requirements,
    "pyproject.toml": python.pyproject,
    "pipfile": python.pipfile,
    "setup.cfg": python.setup_cfg,
    "setup.py": python.setup_py,
    "package.json": npm.package_json,
}
_LOCKS: dict[str, Reader] = {
    "pipfile.lock": python.pipfile_lock,
    "poetry.lock": python.toml_lock,
    "uv.lock": python.toml_lock,
    "pdm.lock": python.toml_lock,
    "pylock*.toml": python.toml_lock,
    "package-lock.json": npm.package_lock,
    "npm-shrinkwrap.json": npm.package_lock,
    "yarn.lock": npm.yarn_lock,
    "pnpm-lock.yaml": npm.pnpm_lock,
}
_OTHERS = (
    *("*.csproj", "build.gradle*", "bun.lock*", "cargo.toml", "composer.json", "deno.json"),
    *("environment.y*ml", "gemfile", "go.mod", "pixi.toml", "pom.xml", "pubspec.yaml"),
)
_JAVASCRIPT = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx", ".vue", ".svelte")
# A file of the right syntax and the wrong shape gives any of the later ones.
_PARSE_ERRORS = (
    *(ValueError, SyntaxError, YAMLError, configparser.Error),
    *(RecursionError, LookupError, TypeError, AttributeError),
)


class Unparsable(Exception):
    pass


def reader_for(name: str, among: dict[str, Reader] = _MANIFESTS | _LOCKS) -> Reader | None:
    path = PurePosixPath(name.lower())
    return next((reader for pattern, reader in among.items() if path.match(pattern)), None)


def is_lock(name: str) -> bool:
    return bool(reader_for(name, _LOCKS))


def ecosystem_of(source_file: str) -> Ecosystem | None:
    is_python = source_file.endswith(".py")
    return "PyPI" if is_python else "npm" if source_file.endswith(_JAVASCRIPT) else None


def is_of_another_kind(name: str) -> bool:
    return any(map(PurePosixPath(name.lower()).match, _OTHERS))


def read_manifest(name: str, text: str) -> list[Entry]:
    """A file of any other name is one that a file of requirements includes."""
    reader = reader_for(name) or python.requirements
    try:
        return list(dict.fromkeys(reader(text)))
    except _PARSE_ERRORS as problem:
        raise Unparsable(" ".join(str(problem).split())[:200]) from problem


def name_pattern(dependency: Dependency) -> str:
    """The package's name in any spelling, but not as part of another's."""
    spelt = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", dependency.name)))
    start = r"(?<![\w.@/-])|(?<=node_modules/)|(?<=[\s']/)|(?<=dependencies\.)"
    return rf"(?:{start})(?i:{spelt})(?![\w.-])"


def version_pattern(dependency: Dependency) -> str:
    return rf"(?<![\d.]){re.escape(dependency.version or '')}(?![A-Za-z0-9.+-])"


def lines_of(dependency: Dependency, lines: list[str]) -> list[int]:
    """The lines, from 1, with both name and version; or else the version nearest below the name."""
    if dependency.line:
        return [dependency.line]
    name, version = re.compile(name_pattern(dependency)), re.compile(version_pattern(dependency))
    named, distances = None, {}
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith("#"):
            named = number if name.search(line) else named
            if named and version.search(line):
                distances[number] = number - named
    together = [number for number, distance in distances.items() if not distance]
    return together or [min(distances, key=distances.__getitem__, default=named or 1)]
