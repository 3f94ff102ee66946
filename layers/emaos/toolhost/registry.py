"""Importing the built-in and the project's tools, checks and classes."""

import contextlib
import inspect
import json
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, PydanticUserError

from emaos.base.encoding import digest, sha256
from emaos.base.errors import UserError
from emaos.spec.catalog import Catalog, ClassSpec
from emaos.spec.settings import Declaration, Settings
from emaos.toolhost.code_digest import Sources
from emaos.toolhost.code_files import code_files
from emaos.toolhost.declare import TRAITS
from emaos.toolhost.function import Function, Tool

RESERVED = ("answer", "delegate", "read_result", "recall", "remember")
_BUILTIN = "emaos_workflows"


def builtin_folder() -> Path:
    spec = find_spec(_BUILTIN)
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def builtin_digest() -> str:
    return digest([sha256(path.read_bytes()) for path in sorted(builtin_folder().rglob("*.py"))])


def _builtin_modules() -> Iterator[ModuleType]:
    for package in pkgutil.iter_modules([str(builtin_folder())]):
        if package.ispkg and find_spec(name := f"{_BUILTIN}.{package.name}.tools"):
            yield import_module(name)


class Registry:
    """A project's name replaces a built-in one."""

    def __init__(self, root: Path | None, *, with_builtins: bool = True) -> None:
        self.tools: dict[str, Function] = {}
        self.checks: dict[str, Callable[..., Any]] = {}
        self.classes: dict[str, type[BaseModel]] = {}
        self._root = root
        for module in _builtin_modules() if with_builtins else ():
            self._add_all(module)
        self._builtin_tools = dict(self.tools)
        for module in self._own_modules():
            self._add_all(module)

    def has(self, kind: str, name: str) -> bool:
        if kind == "class":
            return name in self.classes
        return name in (self.checks if kind == "check" else self.tools)

    def _own_modules(self) -> Iterator[ModuleType]:
        root = self._root
        if root and ((root / "tools.py").exists() or any(root.glob("tools/*.py"))):
            sys.path.insert(0, str(root))
            sys.dont_write_bytecode = True  # Nothing is to be left in the user's folder.
            yield (module := import_module("tools"))
            for inner in pkgutil.walk_packages(getattr(module, "__path__", []), "tools."):
                yield import_module(inner.name)

    def _add_all(self, module: ModuleType) -> None:
        for name, value in vars(module).items():
            self._add(name, value, module.__name__.partition(".")[0])

    def _add(self, name: str, value: Any, package: str) -> None:
        is_own = str(getattr(value, "__module__", "")).partition(".")[0] == package
        if name.startswith("_"):
            return
        if inspect.isfunction(value) and hasattr(value, TRAITS):
            if name in RESERVED:
                raise ValueError(f"'{name}' is the name of a tool that emaos provides")
            self.tools[name], self.checks[name] = Function(name, value), value
        elif is_own and inspect.isfunction(value):
            self.checks[name] = value
        elif is_own and isinstance(value, type) and issubclass(value, BaseModel):
            self.classes[name] = value

    @cached_property
    def _declarations(self) -> dict[str, Declaration]:
        return Settings.load(self._root and self._root / "emaos.yaml").tools

    def tool(self, name: str) -> Tool | None:
        if name in self.tools:
            return self.tools[name]
        from emaos.toolhost.remote.build import tool_named

        return tool_named(name, self._declarations)

    def code_of(self, name: str) -> str:
        """A digest that changes with what the tool does."""
        if name not in self.tools:
            from emaos.toolhost.remote.build import declaration_of

            _, declared = declaration_of(name, self._declarations) or ("", None)
            return digest(declared and declared.mcp)
        if self._is_builtin(name):
            return builtin_digest()
        return self._sources.digest_for(self.checks[name].__name__)

    def _is_builtin(self, name: str) -> bool:
        return name in self.tools and self.tools[name] is self._builtin_tools.get(name)

    @cached_property
    def _sources(self) -> Sources:
        files = code_files(self._root).items()
        return Sources({n: p for n, p in files if n != "emaos.yaml" and "workflows/" not in n})

    def catalog(self) -> Catalog:
        from emaos.toolhost.remote.build import specs_of

        catalog = Catalog(tools={name: tool.spec for name, tool in self.tools.items()})
        for name, declaration in self._declarations.items():
            try:
                specs = specs_of(name, declaration)
            except UserError as problem:  # It stops only the workflows that use this server.
                catalog.unavailable[name] = (problem.cause, problem.fix)
                continue
            catalog.tools |= {spec.name: spec for spec in specs}
            catalog.groups[name] = [spec.name for spec in specs]
        for name, spec in catalog.tools.items():
            spec.source = "built-in" if self._is_builtin(name) else spec.source
            spec.code = self.code_of(name) if spec.approval or not spec.read_only else None
        # Any function or class may be a mere helper, whose types need not suit pydantic.
        for name, function in self.checks.items():
            with contextlib.suppress(NameError):
                catalog.checks[name] = Function(name, function).check_spec
        for name, model in self.classes.items():
            with contextlib.suppress(PydanticUserError):
                schema = model.model_json_schema()
                has_validators = "'function-" in repr(model.__pydantic_core_schema__)
                catalog.classes[name] = ClassSpec(json_schema=schema, has_validators=has_validators)
        return catalog


def _explain(problem: Exception, root: Path | None) -> dict[str, str]:
    if isinstance(problem, UserError):
        return {"cause": problem.cause, "fix": problem.fix, "place": problem.place}
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(problem.__traceback__)]
    if isinstance(problem, SyntaxError):
        frames.append((str(problem.filename), problem.lineno))
    places = [
        f"{Path(file).relative_to(root)}:{line}"
        for file, line in frames
        if root and Path(file).is_relative_to(root) and "site-packages" not in file
    ]
    missing = isinstance(problem, ModuleNotFoundError)
    return {
        "cause": f"{type(problem).__name__}: {str(problem).strip()[:400]}",
        "fix": "add its package to requirements.txt" if missing else "correct the code there",
        "place": places[-1] if places else "tools.py",
    }


def _report(root: Path | None, report: Path) -> int:
    try:
        report.write_text(Registry(root).catalog().model_dump_json(), "utf-8")
    except Exception as problem:
        report.write_text(json.dumps(_explain(problem, root)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_report(Path(sys.argv[1]) if sys.argv[1] else None, Path(sys.argv[2])))
