"""Whether a query or command in Python is the program's own text, so that nothing is injected."""

import ast
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_RUNNERS = {
    *("execute", "executemany", "executescript", "raw", "read_sql", "text"),
    *("Popen", "call", "check_call", "check_output", "getoutput", "popen", "run", "system"),
    *("eval", "exec"),
}
_ADDERS = ("add", "append", "extend", "insert", "setdefault", "update")
_SQL = re.compile(r"\b(select|insert|update|delete)\b", re.IGNORECASE)
_NUMBERS = ("int", "float", "len")
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


def is_fixed_at(tree: ast.Module, line: int) -> bool:
    """True only if the statement there builds or runs a text, and all of that is fixed."""
    if not (around := list(_statements_at(tree, line))):
        return False
    functions = [node for node in around if isinstance(node, _FUNCTION)]
    values = ChainMap({}, *map(_bindings, [*reversed(functions), tree]))
    for name, allowed in _allow_lists(functions[-1].body if functions else [], line):
        values[name] = [allowed] if len(values.get(name, [])) == 1 else [None]
    statement = around[-1]
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    texts = [next(iter(call.args), None) for call in calls if _name(call) in _RUNNERS]
    if not texts and isinstance(statement, ast.Assign):
        texts += statement.targets  # With all that is added to them later.
    queries = [node for node in ast.walk(statement) if _builds_a_query(node)]
    return bool(texts) and all(map(_Scope(values).is_fixed, [*texts, *queries]))


@dataclass
class _Scope:
    values: ChainMap[str, list[ast.expr | None]]
    """All that is ever put in each name. None is something unknown, such as a parameter."""

    def is_fixed(self, node: ast.AST | None) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.Name(id=name) if name in self.values:
                inner = _Scope(self.values.new_child({name: []}))  # It may be built from itself.
                return all(map(inner.is_fixed, self.values[name]))
            case ast.Attribute(attr=name):
                return name.isupper()
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return self._is_text(left) or self._is_text(right)  # The other is a count.
            case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
                return self.is_fixed(one) and self.is_fixed(other)
            case ast.JoinedStr(parts) | ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return all(map(self.is_fixed, parts))
            case ast.Dict(keys, parts):
                return all(map(self.is_fixed, [*keys, *parts]))
            case ast.Subscript(value=ast.Name() as table):
                return self.is_fixed(table)
            case (
                ast.FormattedValue(value=part) | ast.GeneratorExp(elt=part) | ast.ListComp(elt=part)
            ):
                return self.is_fixed(part)
            case ast.Call(func=ast.Name(id=name)):
                return name in _NUMBERS
            case ast.Call(func=ast.Attribute(ast.Name("shlex"), "quote")):
                return True
            case ast.Call(func=ast.Attribute(table, "get"), args=[_, *default]):
                return isinstance(table, ast.Name) and all(map(self.is_fixed, [table, *default]))
            case ast.Call(func=ast.Attribute(value=text, attr="join" | "format")):
                given = [text, *node.args, *(keyword.value for keyword in node.keywords)]
                return all(map(self.is_fixed, given))
        return False

    def _is_text(self, node: ast.expr) -> bool:
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return is_string or (isinstance(node, ast.List) and self.is_fixed(node))


@lru_cache(64)
def _bindings(scope: ast.AST) -> dict[str, list[ast.expr | None]]:
    """Inner scopes count too, which can only make a name less fixed."""
    values: dict[str, list[ast.expr | None]] = defaultdict(list)
    assigned = {target: value for node in ast.walk(scope) for target, value in _assigned(node)}
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            values[node.id].append(assigned.get(node))
        elif isinstance(node, ast.arg):
            values[node.arg].append(None)
        elif isinstance(node, ast.alias):
            name = node.asname or node.name
            values[name] += [] if name.isupper() else [None]
    for node in ast.walk(scope):
        match node:  # A list can be changed in place.
            case ast.Call(func=ast.Attribute(ast.Name(name), method)) if method in _ADDERS:
                values.get(name, []).extend([*node.args, *(part.value for part in node.keywords)])
            case ast.Subscript(value=ast.Name(name), ctx=ast.Store()):
                values.get(name, []).append(None)
            case ast.Global(names) | ast.Nonlocal(names):
                for name in names:
                    values[name].append(None)
    return dict(values)


def _allow_lists(body: list[ast.stmt], line: int) -> Iterator[tuple[str, ast.expr]]:
    """Names that the function refuses, above this line, unless they are among certain values."""
    for statement in (statement for statement in body if (statement.end_lineno or line) < line):
        match statement:
            case ast.If(
                ast.Compare(ast.Name(name), [ast.NotIn()], [allowed]),
                [*_, ast.Raise() | ast.Return()],
            ):
                yield name, allowed


def _builds_a_query(node: ast.AST) -> bool:
    is_format = isinstance(node, ast.Call) and _name(node) == "format"
    is_built = is_format or isinstance(node, ast.JoinedStr | ast.BinOp)
    return is_built and bool(_SQL.search(ast.unparse(node)))


def _assigned(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    if isinstance(node, ast.Assign):
        yield from ((target, node.value) for target in node.targets)
    elif isinstance(node, ast.AnnAssign | ast.AugAssign):
        yield node.target, node.value


def _statements_at(node: ast.AST, line: int) -> Iterator[ast.stmt]:
    """From the outermost in."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_at(child, line)
        elif isinstance(child, ast.stmt) and child.lineno <= line <= (child.end_lineno or 0):
            yield child
            yield from _statements_at(child, line)


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))
