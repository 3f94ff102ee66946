"""The files of a project that are deployed."""

import ast
import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

_ALWAYS = ("tools.py", "tools/**/*", "emaos.yaml", "requirements.txt", "workflows/*.y*ml")


def code_files(root: Path | None) -> dict[str, Path]:
    """By their path inside the project."""
    if not root:
        return {}
    found = _matching(root, _ALWAYS)
    for path in found:  # It grows as it goes, by the project's own modules that are imported.
        patterns = (name + end for name in _imported(path) for end in (".py", "/**/*.py"))
        found += [new for new in _matching(root, patterns) if new not in found]
    return {path.relative_to(root).as_posix(): path for path in found}


def _matching(root: Path, patterns: Iterable[str]) -> list[Path]:
    paths = {path for pattern in patterns for path in root.glob(pattern)}
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def _imported(path: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # Importing it will name the line.
        for node in ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else "")):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
