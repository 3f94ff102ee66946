"""A digest of the code behind a tool. A change to an unrelated function leaves it as it is."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from emaos.base.encoding import digest, sha256

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Sources:
    """Text is hashed and not syntax trees, which differ between versions of Python."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._shared: list[str] = []
        self._shared_names: set[str] = set()
        self._definitions: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
        for name, path in files.items():
            self._add(name, path.read_bytes())

    def _add(self, name: str, data: bytes) -> None:
        try:
            statements = ast.parse(data).body if name.endswith(".py") else None
        except (SyntaxError, ValueError):
            statements = None
        if statements is None:
            self._shared.append(f"{name} {sha256(data)}")
        lines = data.splitlines()
        for statement in statements or []:
            decorators = getattr(statement, "decorator_list", [])
            first = min(node.lineno for node in (statement, *decorators))
            text = sha256(b"\n".join(lines[first - 1 : statement.end_lineno]))
            if isinstance(statement, _DEFINITIONS):
                self._definitions[statement.name].append((text, set(_names(statement))))
            else:
                self._shared.append(text)
                self._shared_names.update(_names(statement))

    def digest_for(self, function: str) -> str:
        """Of all the code but the functions and classes that it never names, however indirectly."""
        texts, seen, wanted = [], set(), [function, *self._shared_names]
        while wanted:
            if (name := wanted.pop()) not in seen:
                seen.add(name)
                for text, names in self._definitions.get(name, []):
                    texts.append(text)
                    wanted += names
        return digest(sorted(self._shared), sorted(texts))


def _names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.alias) and node.asname:
            yield node.name
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value  # As in getattr, or a quoted type.
