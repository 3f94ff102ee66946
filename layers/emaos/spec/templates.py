"""What can be seen to be wrong in text that holds expressions, before any is evaluated."""

from jmespath.functions import Functions

from emaos.base.encoding import clip, nests_deeper, why_not_json
from emaos.base.errors import suggest
from emaos.spec.expressions import Expression, ExpressionError, Node, parse
from emaos.spec.marks import mistyped, quoted

MAX_NESTING = 200
_TAKE_A_KEY = ("map", "max_by", "min_by", "sort_by")


def check_template(text: str) -> None:
    for part in parse(text):
        if isinstance(part, Expression):
            _check_expression(part)
        elif mistake := mistyped(part):
            raise ExpressionError(mistake.cause, mistake.fix)


def _check_expression(expression: Expression) -> None:
    if nests_deeper(expression.tree, MAX_NESTING):
        raise ExpressionError(f"{clip(str(expression), 60)} nests too deeply", "simplify it")
    _check_node(expression.tree)


def _check_node(node: Node, caller: str | None = None) -> None:
    functions = Functions.FUNCTION_TABLE
    if node["type"] == "function_expression" and (name := node["value"]) not in functions:
        raise ExpressionError(f"function '{name}' is not defined", suggest(name, functions))
    if node["type"] == "literal" and (reason := why_not_json(node["value"])):
        raise ExpressionError(f"a value in backticks {reason[0]}", reason[1])
    if node["type"] == "expref" and caller not in _TAKE_A_KEY:
        raise ExpressionError(f"'&' is only for {', '.join(_TAKE_A_KEY)}", "remove it")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_node(child, node.get("value"))


def fixed_text(text: str) -> str:
    """Text that no run fills in. Its only expressions are quotations, such as `${{ '{{' }}`."""
    return "".join(map(_fixed_part, parse(text)))


def _fixed_part(part: str | Expression) -> str:
    if isinstance(part, str):
        if not (mistake := mistyped(part)):
            return part
        written = mistake.written
    elif part.tree["type"] == "literal" and isinstance(part.tree["value"], str):
        return part.tree["value"]
    else:
        written = str(part)
    fix = f"move it to the step's 'task', or write {quoted(written)} for the text itself"
    raise ExpressionError(f"'{written}' is never filled in", fix)
