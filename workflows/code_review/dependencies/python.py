"""Python's manifests and lock files."""

import ast
import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from configparser import ConfigParser
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from ..repository import split_lines
from .dependency import Dependency, Entry, Include, NotUnderstood

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(\S.*)")
_WHERE_FROM = re.compile(
    r"-[if]|--(?:(?:extra-)?index-url|find-links|no-index|trusted-host|pre|(?:no|only|prefer)-binary"
    r"|require-hashes|use-feature)\b"
)
"""pip's options that name no package."""
_PIPENV_SETTINGS = ("source", "requires", "scripts", "pipenv")
_UV_KINDS = ("dev", "constraint", "override")
_SETUP_KEYS = ("install_requires", "extras_require", "tests_require", "setup_requires")


def _declared(text: str, line: int | None = None) -> Entry:
    if include := _INCLUDE.fullmatch(text):
        return Include(include[1].strip("\"'"))
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        is_place = re.match(r"-e|--editable|[./~]|[\w+]+://|\S+\.(whl|zip|tar\.gz)$", text)
        return Dependency("PyPI", text, None, line=line) if is_place else NotUnderstood(text)
    pins = [s.version for s in requirement.specifier if s.operator in ("==", "===")]
    version = next((pin for pin in pins if "*" not in pin), None)
    return Dependency("PyPI", requirement.name, version, str(requirement), line)


def _all_declared(texts: Iterable[Any]) -> Iterator[Entry]:
    for text in [texts] if isinstance(texts, str) else texts:
        if isinstance(text, str):
            yield from [_declared(text.strip())] if text.strip() else []
        elif not (isinstance(text, dict) and "include-group" in text):  # Every group is read.
            yield NotUnderstood(str(text))


def requirements(text: str) -> Iterator[Entry]:
    start, entry = 1, ""
    for number, line in enumerate([*split_lines(text), ""], 1):
        entry += re.split(r"(?:^|\s)#", line)[0].strip()
        if entry.endswith("\\"):
            entry = f"{entry[:-1]} "
            continue
        if entry and not _WHERE_FROM.match(entry):
            yield _declared(re.split(r"\s--(?:hash|config|global)", entry)[0].strip(), start)
        start, entry = number + 1, ""


def pyproject(text: str) -> Iterator[Entry]:
    data = tomllib.loads(text)
    project, tools = data.get("project", {}), data.get("tool", {})
    environments = tools.get("hatch", {}).get("envs", {}).values()
    for group in (
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *data.get("dependency-groups", {}).values(),
        data.get("build-system", {}).get("requires", []),
        *(tools.get("uv", {}).get(f"{kind}-dependencies", []) for kind in _UV_KINDS),
        *(
            env.get(key, [])
            for env in environments
            for key in ("dependencies", "extra-dependencies")
        ),
        *tools.get("pdm", {}).get("dev-dependencies", {}).values(),
    ):
        yield from _all_declared(group)
    dynamic = tools.get("setuptools", {}).get("dynamic", {})
    for source in (dynamic.get("dependencies"), *dynamic.get("optional-dependencies", {}).values()):
        files = source["file"] if source else []
        yield from map(Include, [files] if isinstance(files, str) else files)
    has_source = "dependencies" in dynamic or "poetry" in tools
    if "dependencies" in project.get("dynamic", []) and not has_source:
        yield Dependency("PyPI", "the computed dependencies", None)
    poetry = tools.get("poetry", {})
    for section in (poetry, *poetry.get("group", {}).values()):
        yield from _table(section.get("dependencies", {}))
    yield from _table(poetry.get("dev-dependencies", {}))


def _table(table: dict[str, Any]) -> Iterator[Entry]:
    """Poetry's and Pipenv's form: each name has a constraint, or a table that holds one."""
    for name, value in table.items():
        for choice in [] if name == "python" else value if isinstance(value, list) else [value]:
            wanted = choice.get("version") if isinstance(choice, dict) else choice
            yield _declared(name + _specifier(wanted)) if wanted else Dependency("PyPI", name, None)


def _specifier(constraint: str) -> str:
    if match := re.fullmatch(r"([\^~])\s*(\d+)((?:\.\w+)*)", constraint.strip()):
        sign, major, rest = match.groups()
        minor = ".".join(rest.split(".")[:2]) if sign == "~" or major == "0" else ""
        return f">={major}{rest},=={major}{minor}.*"
    return "" if constraint == "*" else re.sub(r"^\s*=?(?=\d)", "==", constraint)


def pipfile(text: str) -> Iterator[Entry]:
    for section, packages in tomllib.loads(text).items():
        yield from _table(packages if section not in _PIPENV_SETTINGS else {})


def pipfile_lock(text: str) -> Iterator[Entry]:
    for section, packages in json.loads(text).items():
        yield from _table(packages if section != "_meta" else {})


def toml_lock(text: str) -> Iterator[Entry]:
    """Poetry's, uv's, PDM's and the standard pylock.toml."""
    data = tomllib.loads(text)
    for package in data.get("package", data.get("packages", [])):
        if not {"editable", "virtual"} & set(package.get("source", {})):  # The project itself.
            yield Dependency("PyPI", package["name"], package.get("version"))


def setup_cfg(text: str) -> Iterator[Entry]:
    config = ConfigParser(interpolation=None, inline_comment_prefixes="#")
    config.read_string(text)
    lists = [config.get("options", key, fallback="") for key in _SETUP_KEYS]
    lists += config["options.extras_require"].values() if "options.extras_require" in config else []
    for listed in lists:
        if listed.strip().startswith("file:"):
            yield from (Include(path.strip()) for path in listed.partition(":")[2].split(","))
        else:
            yield from _all_declared(listed.split("\n"))


def setup_py(text: str) -> Iterator[Entry]:
    """The file is parsed and never run, so what it computes is named as not examined."""
    tree = ast.parse(text)
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    known = {ast.unparse(node.targets[0]): node.value for node in assignments}
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg in _SETUP_KEYS:
            try:
                value = ast.literal_eval(known.get(ast.unparse(node.value), node.value))
            except ValueError:
                yield Dependency("PyPI", f"the computed {node.arg}", None)
                continue
            for group in value.values() if isinstance(value, dict) else [value]:
                yield from _all_declared(group.split("\n") if isinstance(group, str) else group)
