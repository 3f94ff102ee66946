"""Python tests that check nothing."""

import ast
import re
from collections.abc import Iterator

from ..slicing import is_test
from . import ruff
from .rules import Match

_CHECKS = re.compile(r"assert|check|compare|expect|fail|raises|should|verify|warns", re.IGNORECASE)


def reads(name: str) -> bool:
    return ruff.reads(name) and is_test(name)


def matches(texts: dict[str, str]) -> Iterator[Match]:
    for name, text in texts.items():
        nodes = ast.walk(tree) if (tree := ruff.parsed(text)) else ()
        functions = [n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
        helpers = {function.name for function in functions}
        for test in functions:
            if test.name.startswith("test") and not any(
                _may_check(n, helpers) for n in ast.walk(test)
            ):
                yield Match(name, test.lineno, "no-assertion")


def _may_check(node: ast.AST, helpers: set[str]) -> bool:
    name = getattr(node, "attr", getattr(node, "id", ""))
    return isinstance(node, ast.Assert | ast.Raise) or name in helpers or bool(_CHECKS.search(name))
