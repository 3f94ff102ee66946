"""Values and tasks in a few words, at a cost that does not grow with their size."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from emaos.base.encoding import clip, to_text
from emaos.documents.files import is_file
from emaos.spec.expressions import Expression, ExpressionError, describe, parse

LENGTH = 200
"""Of a value, and of the text between two values."""
INNER_LENGTH, PARTS, DEPTH = 60, 8, 3


def gist(value: Any) -> str:
    return _squeezed(to_text(value if isinstance(value, str) else _pruned(value, DEPTH)))


def task_gist(template: str, scope: Mapping[str, Any]) -> str:
    """An expression that has no value here, such as a fan-out's `item`, stands as `[item]`."""

    def filled(part: str | Expression) -> str:
        try:
            return _squeezed(part) if isinstance(part, str) else gist(part.evaluate(scope))
        except ExpressionError:
            assert isinstance(part, Expression)
            return f"[{part.source}]"

    return " ".join("".join(map(filled, parse(template))).split())


def _squeezed(text: str) -> str:
    """What is asked stands before or after its material, so both ends stay."""
    return text if len(text) <= LENGTH else f"{text[: LENGTH // 2]}…{text[1 - LENGTH // 2 :]}"


def _pruned(value: Any, depth: int) -> Any:
    if is_file(value):
        return describe(value)
    if isinstance(value, str):
        return clip(value, INNER_LENGTH)
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return "…"
    if isinstance(value, dict):
        return {key: _pruned(part, depth - 1) for key, part in islice(value.items(), PARTS)}
    return [_pruned(part, depth - 1) for part in value[:PARTS]] + ["…"] * (len(value) > PARTS)
