"""A wrong workflow is refused with its file, line, cause and fix. None of this needs the stack."""

import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from emaos.base.errors import UserError
from emaos.project import Project
from emaos.spec.format import Workflow
from emaos_cli.mermaid import diagram

ROOT = Path(__file__).parents[2]
PROJECT = Project(ROOT / "tests" / "project")
HEAD = "agents:\n  writer: {}\nsteps:\n  - {id: first, tool: echo}\n"


def refusal(tmp_path, text, project=PROJECT):
    path = tmp_path / "w.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(UserError) as raised:
        project.compile(path)
    assert raised.value.fix
    return str(raised.value)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            "{id: a, agent: writr, task: x}",
            "step 'a': agent 'writr' is not defined.*did you mean 'writer'",
        ),
        ("{tool: ecko}", "did you mean 'echo'"),
        (
            "{tool: echo, depends-on: [first]}",
            "unknown key 'depends-on'.*did you mean 'depends_on'",
        ),
        ("{fan_out: {over: [], step: {tool: echo}, Merge: list}}", "did you mean 'merge'"),
        ("{tool: echo, depends_on: [frist]}", "did you mean 'first'"),
        ("{id: a, tool: echo, depends_on: [a]}", "cycle: a -> a"),
        ("{id: first, tool: echo}", "another step has this id"),
        ("{id: a/b, tool: echo}", "letters, digits"),
        ("{tool: echo, priority: high}", "'priority' cannot be 'high'.*integer"),
        ("{tool: echo, agent: writer}", "exactly one of.*it has agent and tool"),
        ("{agent: writer}", "needs a task"),
        ("{tool: echo, task: x}", "'task' does nothing"),
        ("{tool: lookup}", "needs the argument 'name'"),
        ("{tool: lookup, with: {name: 5}}", "with.name: 5 is not of type 'string'"),
        ("{tool: lookup, with: {name: x, second: 1}}", "did you mean 'seconds'"),
        ("{tool: echo, when: input.x}", "not one expression"),
        ("{tool: echo, when: '${{ input.x > 5 }}'}", "backticks: `5`"),
        ("{tool: echo, when: '${{ input.x == true }}'}", "write `true`"),
        ("{agent: writer, task: '${{ input.x'}", "not closed"),
        ("{agent: writer, task: '${{ inputs.x }}'}", "did you mean 'input'"),
        ("{agent: writer, task: '${{ item }}'}", "only in a fan_out"),
        ("{agent: writer, task: '${{ steps.first.result }}'}", "field 'result' is not defined"),
        ("{agent: writer, task: '${{ steps.my-step.output }}'}", 'double quotes: ."my-step"'),
        ("{agent: writer, task: '${{ lenght(input) }}'}", "did you mean 'length'"),
        ("{agent: writer, task: x, model: fsat}", "no known price"),
        ("{agent: writer, task: x, output: {type: text}}", "not a JSON Schema"),
        ("{agent: writer, task: x, output: Evn}", "did you mean 'Even'"),
        ("{agent: writer, task: x, critic: {checks: [says_yess]}}", "did you mean 'says_yes'"),
        ("{agent: writer, task: x, critic: {attempts: 2}}", "needs 'checks', a 'rubric' or both"),
        ("{debate: {task: x, agents: [writer]}}", "at least 2"),
        ("{workflow: w}", "calls itself: w -> w"),
        ("{workflow: gret}", "did you mean 'greet'"),
        (
            "{pipeline: {stages: [{id: a, tool: echo, depends_on: b}, {id: b, tool: echo}]}}",
            "cycle",
        ),
        ("{steps: [" * 12 + "{tool: echo}" + "]}" * 12, "deeper than 12"),
        ("{tool: echo, tool: echo}", "duplicate key"),
        ("task: a: b", "not valid YAML"),
        ("just text", "'key: value' lines"),
    ],
)
def test_a_wrong_step(tmp_path, step, said):
    assert re.search(f"w.yaml:5: .*{said}", refusal(tmp_path, f"{HEAD}  - {step}\n"), re.DOTALL)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "'steps' is missing"),
        ("- a", "not a set of"),
        (b"name: caf\xe9", "UTF-8"),
        ("steps:\n\t- a", "tabs"),
        ("steps: !!python/object/apply:os.getpid []", "at least 1 item"),
        ("steps: " + "[" * 3000 + "]" * 3000, "nests too deeply"),
        ("#" * 2_000_001, "over 2 MB"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expand",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file(tmp_path, text, said):
    assert re.search(said, refusal(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same_workflow(tmp_path, encoding):
    text, path = (
        f"{HEAD}  - agent: writer\n    task: |\n      Café\n      2026-03-04\n",
        tmp_path / "w.yaml",
    )
    path.write_text(text, "utf-8")
    plain = PROJECT.compile(path)
    path.write_text(text, encoding, newline="\r\n")
    assert PROJECT.compile(path) == plain


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import nothing_like_it", "tools.py:1: ModuleNotFoundError.*requirements.txt"),
        ("x = 1\ndef broken(:", "tools.py:2: SyntaxError"),
        ("from emaos import tool\n@tool(readonly=True)\ndef f(): ...", "tools.py:2: .*readonly"),
    ],
)
def test_broken_tools_are_named_by_their_line(tmp_path, code, said):
    (tmp_path / "tools.py").write_text(code)
    assert re.search(said, refusal(tmp_path, HEAD, Project(tmp_path)), re.DOTALL)


def test_the_schema_for_editors_accepts_every_example():
    schema = {**Workflow.model_json_schema(), "required": ["steps"]}
    paths = [*ROOT.glob("examples/workflows/*.yaml"), *ROOT.glob("workflows/*/*.yaml")]
    for path in paths:
        jsonschema.validate(YAML(typ="safe").load(path), schema)
    assert len(paths) > 8


def test_a_diagram_shows_nesting_and_order_and_keeps_text_as_text():
    lines = diagram(Project(ROOT / "examples").compile("loan")).splitlines()
    assert {"  n0_documents --> n1_assess", '  subgraph n0_documents["documents, fan_out"]'} <= set(
        lines
    )
    assert not any(mark in "".join(lines) for mark in "`'&")
