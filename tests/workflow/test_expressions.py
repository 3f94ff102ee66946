import pytest
from hypothesis import given
from hypothesis import strategies as st

from emaos.spec.expressions import ExpressionError, decide, paths_in, render, steps_in

SCOPE = {
    "input": {"n": 3, "text": "5", "list": [{"a": 1}, None], "none": None},
    "steps": {"s": {"output": None, "status": "skipped", "error": None}},
}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        (" ${{ input.n }}\n", 3),
        ("n=${{ input.n }}, ${{ input.list[0] }}", 'n=3, {"a": 1}'),
        ("${{ {a: {b: input.n}} }}", {"a": {"b": 3}}),
        ("${{ input.absent || 'default' }}", "default"),
        ("${{ not_null(input.absent.deeper, input.n) }}", 3),
        ("${{ input.list[*].a }}", [1]),
        ("${{ '${{' }} x }}", "${{ x }}"),
        ({"k": ["${{ input.none }}", 1]}, {"k": [None, 1]}),
    ],
)
def test_rendering(template, value):
    assert render(template, SCOPE) == value


@pytest.mark.parametrize(
    "condition",
    [
        "input.m > `1`",
        "input.m == `1`",
        "!input.m",
        "input.m || input.n > `1`",
        "input.text > `1`",
        "input.text > '1'",
        "input.none < `1`",
        "input.list[5] == `1`",
        "length(input.lst[?a > `0`]) > `0`",
        "length(input.list[?b == `1`]) > `0`",
        "steps.s.output.ok == `true`",
        "input.n",
        "input.none",
    ],
)
def test_a_condition_is_never_quietly_false(condition):
    with pytest.raises(ExpressionError):
        decide("${{ " + condition + " }}", SCOPE)


def test_every_step_that_an_expression_names_is_found():
    template = '${{ length(steps.a.output[?steps == `1`]) > steps."b-2".output.n }} ${{ [steps.c] | [0].steps.z }}'
    assert steps_in(template) == ["a", "b-2", "c"]


def test_paths_that_have_a_fallback_can_be_left_out():
    template = "${{ a.x || b || c }} ${{ not_null(d, e, f).y }} ${{ length(g || h) > i }}"
    assert "".join(path[0] for path in paths_in(template)) == "abcdefghi"
    assert "".join(path[0] for path in paths_in(template, without_fallback=True)) == "cfhi"


@given(st.text("${} input.n'`"))
def test_what_is_brought_in_is_never_evaluated(text):
    assert render("<${{ input }}>", {"input": text}) == f"<{text}>"
