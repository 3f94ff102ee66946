"""What an author may write in a suite, and finding one."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Self

import jmespath
from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from emaos.base.errors import NotFound, UserError, suggest
from emaos.documents import decode
from emaos.project import Project
from emaos.spec.format import MAX_ITEMS, OneOrMore, Strict
from emaos.spec.yaml_file import YamlFile
from emaos.toolhost.function import explain
from emaos.toolhost.registry import builtin_folder


class Case(Strict):
    id: str = Field("", coerce_numbers_to_str=True)
    task: str | None = None
    """What the agent is asked, as plain text. Only in a suite that names an agent."""
    output: dict[str, Any] | None = None
    """The schema of the agent's answer, where its step would set one."""
    input: dict[str, Any] = Field(default_factory=dict)
    files: OneOrMore | dict[str, str] = Field(default_factory=list)
    """Paths from the suite's folder: a list for `input.files`, or one for each name."""
    texts: dict[str, str] = Field(default_factory=dict)
    """More for `input.files`, written in place: each file's name with its text."""
    expect: dict[str, Any] = Field(default_factory=dict)
    """Exact values, each under a JMESPath expression over the output; `@` is all of it."""
    reference: Any = None
    """A right answer, for checks and the rubric."""
    checks: OneOrMore = Field(default_factory=list)
    rubric: OneOrMore = Field(default_factory=list)

    @field_validator("expect")
    @classmethod
    def _are_expressions(cls, expect: dict[str, Any]) -> dict[str, Any]:
        for expression in expect:
            try:
                jmespath.compile(expression)
            except ValueError:
                raise ValueError(f"'{expression}' is not a JMESPath expression") from None
        return expect


class Variant(Strict):
    """A change to what is tested."""

    workflow: str | None = None
    model: str | None = None
    """Takes the place of every model."""
    instructions: str | None = None
    """Takes the place of the instructions of the suite's agent."""
    agents: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Settings over those of the workflow's agents."""


class Suite(Strict):
    workflow: str
    """A name, or a YAML file's path from the suite's folder."""
    agent: str | None = None
    """Test this agent of the workflow alone."""
    description: str = ""
    cases: list[Case] | str
    """The cases, or the path of a JSON Lines file that has one on each line."""
    checks: OneOrMore = Field(default_factory=list)
    rubric: OneOrMore = Field(default_factory=list)
    judge: str = "smart"
    threshold: float = Field(0.8, ge=0, le=1)
    variants: dict[str, Variant] = Field(default_factory=dict)
    """The first is the baseline."""
    tolerance: float = Field(0, ge=0, le=1)
    """How far accuracy may fall below the baseline's."""
    side_effects: bool | list[str] = False
    """Whether tools with side effects may really be called, or which of them."""
    min_accuracy: float = Field(0, ge=0, le=1)

    _path: Path = PrivateAttr(Path("suite.yaml"))

    @model_validator(mode="before")
    @classmethod
    def _is_not_a_workflow(cls, data: Any) -> Any:
        if isinstance(data, dict) and "steps" in data:
            raise ValueError("this is a workflow; a suite names one under 'workflow:'")
        return data

    @classmethod
    def load(cls, name: str | Path, project: Project) -> Self:
        known = suites_in(project)
        path = known.get(str(name)) or Path(name).resolve()
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise NotFound(f"there is no suite '{name}'", fix=suggest(name, known))
        suite = YamlFile(path).parse(cls)
        suite._path = path
        suite.cases = suite._checked(
            _read_lines(path.parent / suite.cases) if isinstance(suite.cases, str) else suite.cases
        )
        return suite

    @property
    def path(self) -> Path:
        return self._path

    @property
    def all_cases(self) -> list[Case]:
        assert not isinstance(self.cases, str)
        return self.cases

    def error(self, cause: str, fix: str) -> UserError:
        return UserError(cause, fix=fix, place=self.path.name)

    def _checked(self, cases: list[Case]) -> list[Case]:
        if not 0 < len(cases) <= MAX_ITEMS:
            raise self.error(f"it has {len(cases):,} cases", f"give from 1 to {MAX_ITEMS:,}")
        for number, case in enumerate(cases, 1):
            case.id = case.id or str(number)
            case.checks, case.rubric = self.checks + case.checks, self.rubric + case.rubric
            if not (case.expect or case.checks or case.rubric):
                fix = "add 'expect', 'checks' or a 'rubric'"
                raise self.error(f"nothing scores case '{case.id}', so it cannot fail", fix)
            if self.agent and not case.task:
                raise self.error(f"case '{case.id}' has no task for the agent", "add 'task:'")
            if not self.agent and (case.task or case.output):
                fix = "give it 'input:', or name an 'agent:' in the suite"
                raise self.error(f"case '{case.id}' is written for an agent", fix)
        [(name, count)] = Counter(case.id for case in cases).most_common(1)
        if count > 1:
            raise self.error(f"{count} cases have the id '{name}'", "rename all but one")
        return cases


def suites_in(project: Project) -> dict[str, Path]:
    """The shipped suites and the project's own, by name."""
    own = project.root.glob("evals/*.y*ml") if project.root else []
    shipped = builtin_folder().glob("*/evals/*.yaml")
    return {path.stem: path for path in [*sorted(shipped), *sorted(own)]}


def _read_lines(path: Path) -> list[Case]:
    try:
        lines = decode(path.read_bytes())[0].split("\n")
    except OSError as problem:
        raise UserError(str(problem), fix="check the path", place=path.name) from problem
    cases = []
    for number, line in enumerate(lines, 1):
        try:
            cases += [Case.model_validate(json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError) as problem:
            cause = explain(problem)[0] if isinstance(problem, ValidationError) else str(problem)
            fix = f"write one JSON object a line, with keys from: {', '.join(Case.model_fields)}"
            raise UserError(cause, fix=fix, place=f"{path.name}:{number}") from problem
    return cases
