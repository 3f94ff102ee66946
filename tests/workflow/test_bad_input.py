"""What would run as garbage, or end in a traceback, is refused with a place, a cause and a fix."""

import json
import re
from functools import reduce

import pytest

from emaos.base.encoding import nests_deeper, to_json
from emaos.base.errors import UserError
from emaos.service.inputs import check_size
from emaos.spec.expressions import ExpressionError, decide, render
from emaos.spec.schemas import schema_error, violations

from .test_validation import HEAD, PROJECT, refusal

MISTYPED = [
    "{{ input.x }}",
    "{{input.x}}",
    "{{ input }}",
    "{{ item }}",
    "{{ steps.first.output }}",
    "{{ input.x | upper }}",
    "{{ length(input.x) }}",
    "{{ input['x'] }}",
    "{{ .input.x }}",
    "{{{ input.x }}}",
    "{{ input.x }",
    "${ input.x }",
    "${input.x}}",
    "$ {{ input.x }}",
    "{input.x}",
    "{ input.x[0] }",
    "{item}",
]
HONEST = [
    '{"input": {"item": {"steps": 1}}}',
    '{{"input": "x", "steps": []}}',
    "{input: 1, item: 2}",
    "Dear {{ customer.name }}, {{ order.item }} costs ${{ '$' }}{{ price }}",
    "{% for item in cart %}{{ item.name }}{% endfor %}",
    "{{ items }} {{ input_text }} {{ your input here }}",
    "const { item } = props; if (x) { input.focus() } echo ${HOME}",
]
TEMPLATED = [
    "{agent: writer, task: %s}",
    "{agent: %s, task: x}",
    "{agent: writer, task: x, output: %s}",
    "{agent: writer, task: x, critic: {rubric: [%s]}}",
    "{tool: echo, when: %s}",
    "{tool: echo, with: {value: [{deep: %s}]}}",
    "{workflow: %s}",
    "{plan: {task: %s}}",
    "{supervisor: {task: x, workers: [writer], with: {a: %s}}}",
    "{fan_out: {over: [%s], step: {tool: echo}}}",
    "{debate: {task: %s, agents: [writer, writer]}}",
    "{approval: {prompt: %s}}",
    "{approval: {prompt: x, group: %s}}",
]


def compiled(tmp_path, text):
    (path := tmp_path / "w.yaml").write_text(text)
    return PROJECT.compile(path).workflows["w"]


def with_text(text):
    agents = {"writer": {"instructions": text}}
    return json.dumps({"agents": agents, "steps": [{"agent": "writer", "task": text}]})


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), 1)


@pytest.mark.parametrize("text", MISTYPED)
def test_mistyped_marks_are_refused_and_the_fix_writes_them_literally(tmp_path, text):
    said = refusal(tmp_path, f"{HEAD}  - {{agent: writer, task: {json.dumps(f'See {text}.')}}}")
    assert re.match(r".*w.yaml:5: .*never be filled in\n  fix: write \$\{\{ ", said)
    assert "'instructions' is fixed text" in refusal(tmp_path, with_text(text))

    written, quoted = re.search(r": '(.*)' is not.*, or (.*) for the", said, re.DOTALL).groups()
    workflow = compiled(tmp_path, with_text(text.replace(written, quoted)))
    assert workflow.agents["writer"].instructions == render(workflow.steps[0].task, {}) == text


@pytest.mark.parametrize("step", TEMPLATED)
def test_mistyped_marks_are_refused_wherever_they_stand(tmp_path, step):
    text = step % "'{{ input.x }}'"
    assert re.search("w.yaml:5: .*filled in", refusal(tmp_path, f"{HEAD}  - {text}"))


@pytest.mark.parametrize("text", HONEST)
def test_honest_braces_pass(tmp_path, text):
    workflow = compiled(tmp_path, with_text(text))
    assert workflow.agents["writer"].instructions == render(workflow.steps[0].task, {})


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("{{ input.x }}", "not an expression"),
        ("{{ input.x }} and more", "put quotes around the value"),
        ("{input.x}", "not an expression"),
        ("{item}", "not an expression"),
        ("{[a]: 1}", "cannot be a key"),
        (".inf", "must be finite"),
        ("[-.INF]", "must be finite"),
        (".nan", "must be finite"),
        ("1e999", "must be finite"),
        ("0x" + "f" * 5000, "must be finite"),
        ("${{ `[1e999]` }}", "must be finite"),
        ("${{ not_null(&input) }}", "'&' is only for"),
        ("${{ `NaN` }}", "must be finite"),
        ("${{ " + "input||" * 500 + "input }}", "nests too deeply"),
        (r'"\ud83d"', "half of a character"),
        (r'{"\ude00": 1}', "half of a character"),
        ("-_", "not a valid int"),
        ("0x_", "not a valid int"),
        ("._", "not a valid float"),
        ("2026-13-45", "not a valid timestamp"),
        ("!!bool maybe", "not a valid bool"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_value(tmp_path, value, said):
    assert re.search(f"w.yaml:5: .*{said}", refusal(tmp_path, f"{HEAD}result: {value}"), re.DOTALL)


def test_an_escaped_emoji_stays_the_emoji(tmp_path):
    assert compiled(tmp_path, HEAD + r'result: {"\ud83d\ude00": "\ud83d\ude00"}').result == {
        "😀": "😀"
    }
    assert to_json("\ud83d\ude00") == '"😀"'


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ("{$ref: '#'}", "leads back to itself"),
        ("{anyOf: [{type: string}, {not: {$ref: '#'}}]}", "leads back to itself"),
        ("{items: {$ref: '#/a'}, a: {$ref: '#/b'}, b: {$ref: '#/a'}}", "leads back to itself"),
        ("{$dynamicAnchor: a, if: {$dynamicRef: '#a'}}", "leads back to itself"),
        ("{properties: {a: {$ref: '#/$defs/b'}}}", "not inside the schema"),
        ("{$ref: other.json}", "not inside the schema"),
        ("{$ref: '#/allOf/x', allOf: [{}]}", "not inside the schema"),
        ("{$ref: '#/required', required: [a]}", "not of type"),
        ("{pattern: '('}", "not a 'regex'"),
        ("{patternProperties: {'[': {}}}", "not a 'regex'"),
        ("{pattern: 'a{99999999999}'}", "too large"),
    ],
)
def test_a_wrong_schema(tmp_path, schema, said):
    assert re.search(f"w.yaml:5: .*{said}", refusal(tmp_path, f"{HEAD}input: {schema}"))


def test_a_schema_may_recur_through_its_parts():
    assert not schema_error({"properties": {"parts": {"items": {"$ref": "#"}}}})
    assert not schema_error(
        {"$ref": "#a", "$defs": {"a": {"$anchor": "a", "items": {"$ref": "#"}}}}
    )
    assert not schema_error({"$ref": "http://json-schema.org/draft-04/schema#"})


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (1, {"$ref": "#"}),
        (nested(900), {"items": {"$ref": "#"}}),
        (10**400, {"multipleOf": 0.5}),
        ("a", {"pattern": "("}),
    ],
    ids=range(4),
)
def test_a_check_that_cannot_be_made_is_a_misfit(value, schema):
    assert "cannot be checked" in violations(value, schema)[0]


def test_it_does_not_matter_where_the_stack_runs_out():
    def deeper(frames):
        return deeper(frames - 1) if frames else violations(1, {"not": {"$ref": "#"}})

    assert all("nests too deeply" in deeper(frames)[0] for frames in range(12))


@pytest.mark.parametrize(
    "template",
    [
        "${{ to_number('inf') }}",
        "${{ to_number('nan') > `5000` }}",
        "${{ map(&to_number(@), ['1e999']) }}",
        "${{ sum([`1e308`, `1e308`]) }}",
        "${{ avg([input.huge]) }}",
        "${{ to_string(input.deep) }}",
        "Text: ${{ input.deep }}",
        "Text: ${{ input.file }}",
    ],
)
def test_what_an_expression_cannot_compute_is_its_error(template):
    file = {"$file": "x", "name": "a", "size": 1, "media_type": "text/plain"}
    scope = {"input": {"huge": 10**400, "deep": nested(5000), "file": file}}
    with pytest.raises(ExpressionError):
        render(template, scope)
    with pytest.raises(ExpressionError):
        decide("${{ input.deep }}", scope)


def test_a_value_that_could_not_be_read_is_not_the_expressions_error():
    class Unreachable(dict):
        def __getitem__(self, key):
            raise ConnectionError

    with pytest.raises(ConnectionError):
        render("${{ input }}", Unreachable(input=1))


def circular():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: "請" * 17_000_000, "over 50 MB"),
        (lambda: ["\ud83d\ude00", "請" * 17_000_000], "over 50 MB"),
        (lambda: {"a": [1, float("inf")]}, r"a\[1\].* must be finite"),
        (lambda: {"a": {"b": "x\ud83d"}}, r"a\.b.* half of a character"),
        (lambda: {"a": {1}}, "not JSON"),
        (lambda: nested(51), "nests over 50"),
        (lambda: (nested(5000),), "nests over 50"),
        (circular, "nests over 50"),
    ],
)
def test_a_wrong_input(make, said):
    with pytest.raises(UserError, match=f"input: .*{said}"):
        check_size(make(), "input")


def test_depth_counts_the_levels_that_hold_something():
    assert [nests_deeper(v, 2) for v in (1, [[1]], [[[]]], [[[1]]])] == [False, False, False, True]
