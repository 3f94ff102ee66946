"""`${{ }}` expressions: JMESPath, except that a missing value is an error and not a null."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from emaos.base.encoding import clip, to_json, to_text, why_not_json
from emaos.base.errors import StepFailure, suggest
from emaos.documents.files import File, files_in, is_file

Node = Any
"""A node of jmespath's syntax tree."""

_PATHS = {"field", "subexpression", "index_expression"}
_PROJECTIONS = {"projection", "filter_projection", "value_projection"}
_CHAINS = {"subexpression", "index_expression", "pipe", "flatten", *_PROJECTIONS}


class ExpressionError(StepFailure):
    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__("invalid_expression", f"{cause}; {fix}" if fix else cause)
        self.cause, self.fix = cause, fix


class _Missing(Exception):
    pass


@contextmanager
def _blaming(culprit: object) -> Iterator[None]:
    """Whatever would fail again is the expression's error. A failed read of a value is not."""
    try:
        yield
    except RecursionError as problem:
        raise ExpressionError(f"{culprit}: it nests too deeply", "flatten it") from problem
    except MemoryError as problem:
        raise ExpressionError(f"{culprit}: its value is too large for memory") from problem
    except _RECURRING as problem:
        raise ExpressionError(f"{culprit}: {clip(str(problem), 500)}") from problem


_RECURRING = (_Missing, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Expression:
    source: str
    tree: Node

    def __str__(self) -> str:
        return "${{ " + self.source + " }}"

    def evaluate(self, scope: Mapping[str, Any], *, deciding: bool = False) -> Any:
        with _blaming(self):
            return _Interpreter(deciding).visit(self.tree, scope)


class _Interpreter(TreeInterpreter):
    """When `deciding`, not even a projection or `||` may pass over a missing value."""

    def __init__(self, deciding: bool) -> None:
        super().__init__()
        self._deciding, self._forgiving = deciding, 0

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if node["type"] in _PROJECTIONS:
            source, *rest = node["children"]
            node = _with_children(node, _literal(self.visit(source, *args)), *rest)
            if not self._deciding:
                return self._forgive(node, *args)
        return super().visit(node, *args, **kwargs)

    def _forgive(self, node: Node, value: Any) -> Any:
        self._forgiving += 1
        try:
            return super().visit(node, value)
        finally:
            self._forgiving -= 1

    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"]
        if isinstance(value, Mapping) and name in value:
            return value[name]
        # A step that did not fail has no error, and `error.code` should simply not match.
        if self._forgiving or (value is None and name in ("code", "message")):
            return None
        if isinstance(value, Mapping) and value:
            raise _Missing(f"there is no '{name}'; {suggest(name, value)}")
        raise _Missing(f"there is no '{name}' in {clip(to_json(value), 60)}")

    def visit_index(self, node: Any, value: Any) -> Any:
        index = node["value"]
        if self._forgiving or (isinstance(value, list) and -len(value) <= index < len(value)):
            return super().visit_index(node, value)
        raise _Missing(f"there is no [{index}] in {clip(to_json(value), 60)}")

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides = [self.visit(child, value) for child in node["children"]]
        if node["value"] not in ("eq", "ne") and any(type(s) not in (int, float) for s in sides):
            shown = " and ".join(clip(to_json(side), 60) for side in sides)
            raise _Missing(f"only numbers can be ordered, not {shown}; try to_number()")
        return super().visit_comparator(_with_children(node, *map(_literal, sides)), value)

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        left, right = node["children"]
        if left["type"] in _PATHS and (not self._deciding or right["type"] == "literal"):
            left = _literal(self._forgive(left, value))
        return super().visit_or_expression(_with_children(node, left, right), value)

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        if node["value"] == "not_null" and not self._forgiving:
            return self._forgive(node, value)
        result = super().visit_function_expression(node, value)
        if isinstance(result, int | float) and why_not_json(result):
            raise ValueError(f"{node['value']}() does not give a finite number")
        return result


def _literal(value: Any) -> Node:
    return {"type": "literal", "value": value, "children": []}


def _with_children(node: Node, *children: Node) -> Node:
    return {**node, "children": list(children)}


@lru_cache(maxsize=4096)
def parse(text: str) -> tuple[str | Expression, ...]:
    parts: list[str | Expression] = []
    position = 0
    while (start := text.find("${{", position)) >= 0:
        expression, end = _expression_at(text, start + 3)
        parts += [text[position:start], expression]
        position = end
    return tuple(part for part in (*parts, text[position:]) if part)


def _expression_at(text: str, start: int) -> tuple[Expression, int]:
    # An expression may itself hold "}}", so it ends at the first one that leaves it whole.
    ends = [start + match.start() for match in re.finditer(r"(?=\}\})", text[start : start + 4000])]
    if not ends:
        raise ExpressionError("an expression is not closed", "end it with }}")
    for end in ends:
        source = text[start:end].strip()
        try:
            return Expression(source, jmespath.compile(source).parsed), end + 2
        except (JMESPathError, RecursionError, LookupError, TypeError, ValueError):
            continue
    source = text[start : ends[0]].strip()
    raise ExpressionError(f"'{source}' is not a JMESPath expression", _syntax_fix(source))


def _syntax_fix(source: str) -> str:
    if number := re.search(r"[<>=]\s*(-?\d[\d.]*)", source):
        return f"put numbers in backticks: `{number[1]}`"
    if name := re.search(r"\.(\w+(?:-\w+)+|\d\w*)", source):
        return f'put that name in double quotes: ."{name[1]}"'
    return "write a path such as input.topic or steps.ID.output; text goes in 'single quotes'"


def expressions_in(template: Any) -> Iterator[Expression]:
    if isinstance(template, str):
        yield from (part for part in parse(template) if isinstance(part, Expression))
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from expressions_in(part)


def lone_expression(template: Any) -> Expression | None:
    parts = parse(template.strip()) if isinstance(template, str) else ()
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Expression) else None


def paths_in(template: Any, *, without_fallback: bool = False) -> Iterator[tuple[str, ...]]:
    """The leading names of every path that is read, such as ("steps", "a", "output").

    `without_fallback` leaves out those whose absence `||` or `not_null` provides for.
    """
    for expression in expressions_in(template):
        yield from _paths(expression.tree, without_fallback)


def _paths(node: Node, without_fallback: bool) -> Iterator[tuple[str, ...]]:
    if node["type"] in _PATHS and (names := _leading_names(node)[0]):
        yield names
    elif node["type"] in ("current", "identity"):
        yield ("@",)
    elif node["type"] in _CHAINS:
        yield from _paths(node["children"][0], without_fallback)
    elif node["type"] != "expref":
        only_last = without_fallback and _falls_back(node)
        for child in node["children"][-1:] if only_last else node["children"]:
            yield from _paths(child, without_fallback)


def _falls_back(node: Node) -> bool:
    is_not_null = node["type"] == "function_expression" and node["value"] == "not_null"
    return bool(is_not_null or node["type"] == "or_expression")


def _leading_names(node: Node) -> tuple[tuple[str, ...], bool]:
    """The names that a path starts with, and whether they are all of it."""
    if node["type"] == "field":
        return (node["value"],), True
    names: tuple[str, ...] = ()
    for child in node["children"] if node["type"] in _CHAINS - {"pipe"} else []:
        more, whole = _leading_names(child)
        names += more
        if not whole or node["type"] != "subexpression":
            return names, False
    return names, bool(names)


def steps_in(template: Any) -> list[str]:
    paths = paths_in(template)
    return list(dict.fromkeys(path[1] for path in paths if path[0] == "steps" and len(path) > 1))


def render(template: Any, scope: Mapping[str, Any]) -> Any:
    """Fill in the author's expressions. What they bring in is never evaluated again."""
    if isinstance(template, dict):
        return {key: render(value, scope) for key, value in template.items()}
    if isinstance(template, list):
        return [render(value, scope) for value in template]
    if expression := lone_expression(template):
        return expression.evaluate(scope)
    return render_text(template, scope)[0] if isinstance(template, str) else template


def render_text(template: str, scope: Mapping[str, Any]) -> tuple[str, list[File]]:
    """The text, and the files that it names."""
    values = [p.evaluate(scope) if isinstance(p, Expression) else p for p in parse(template)]
    with _blaming(clip(template, 100)):
        return "".join(map(describe, values)), list(files_in(values))


def describe(value: Any) -> str:
    """A value as text, with each file standing as its name."""
    with _blaming("a value in the text"):
        return to_text(_name_files(value))


def _name_files(value: Any) -> Any:
    if is_file(value):
        return f"[file: {value['name']}]"
    if isinstance(value, dict):
        return {key: _name_files(part) for key, part in value.items()}
    return [_name_files(part) for part in value] if isinstance(value, list) else value


def decide(condition: bool | str, scope: Mapping[str, Any]) -> bool:
    expression = lone_expression(condition)
    value = expression.evaluate(scope, deciding=True) if expression else condition
    if not isinstance(value, bool):
        with _blaming(expression):
            shown = clip(to_json(value), 60)
        raise ExpressionError(f"'when' must give true or false, and {expression} gave {shown}")
    return value
