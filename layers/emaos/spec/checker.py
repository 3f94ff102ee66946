"""The checks that all kinds of step share. Each kind adds its own, in `emaos.steps`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from emaos.base.errors import UserError, suggest
from emaos.spec.catalog import Catalog
from emaos.spec.dependencies import find_cycle, waits_for
from emaos.spec.expressions import ExpressionError, lone_expression, paths_in
from emaos.spec.format import MAX_DEPTH, Agent, Critic, Location, Schema, Step, Workflow
from emaos.spec.models import Model
from emaos.spec.schemas import schema_error
from emaos.spec.settings import Settings
from emaos.spec.templates import check_template, fixed_text

Check = Callable[[Step, "Checker"], None]

_ONLY_FOR = {
    **dict.fromkeys(("task", "output", "model", "context", "cache_minutes"), ("agent",)),
    "with_": ("tool", "workflow"),
}


@dataclass
class Build:
    """What a workflow is checked against, and what has been gathered from it so far."""

    known: Mapping[str, Path]
    catalog: Catalog
    settings: Settings
    checks: Mapping[str, Check]
    load: Callable[[Path, str, tuple[str, ...], int], str]
    models: dict[str, Model]
    used: set[str] = field(default_factory=set)
    tried: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Checker:
    """One place in a workflow file, with the names that expressions can read from there."""

    build: Build
    locate: Callable[[Location, str, str], UserError]
    workflow: Workflow
    callers: tuple[str, ...]
    depth: int
    where: Location = ()
    steps: frozenset[str] = frozenset()
    has_item: bool = False

    def at(self, *keys: str | int) -> Self:
        return replace(self, where=(*self.where, *keys))

    def error(self, cause: str, fix: str) -> UserError:
        return self.locate(self.where, cause, fix)

    def all(self) -> None:
        workflow = self.workflow
        self.at("input").schema(workflow.input)
        self.at("output").schema(workflow.output)
        for name, agent in workflow.agents.items():
            self.at("agents", name)._agent(agent)
        self.at("steps").graph(workflow.steps)
        everything = frozenset(step.id for step in workflow.steps)
        replace(self, steps=everything).at("result")._template(workflow.result)

    def known(self, kind: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            raise self.error(f"{kind} '{name}' is not defined", suggest(name, known))

    def agents(self, *names: str | None) -> None:
        for index, name in enumerate(names):
            if name is not None:
                self.at(index).known("agent", name, self.workflow.agents)

    def from_project(self, kind: str, name: str, known: Collection[str]) -> None:
        for server, (cause, fix) in self.build.catalog.unavailable.items():
            if name not in known and f"{name}_".startswith(f"{server}_"):
                raise self.error(cause, fix)
        self.known(kind, name, known)
        self.build.used.add(name)

    def models(self, *names: str) -> None:
        for name in names:
            try:
                self.build.models[name] = self.build.settings.resolve(name)
            except UserError as problem:
                raise self.error(problem.cause, problem.fix) from problem

    def schema(self, schema: Schema | None) -> None:
        if isinstance(schema, str):
            self.from_project("pydantic class", schema, self.build.catalog.classes)
        elif schema is not None and (problem := schema_error(schema)):
            raise self.error(f"not a JSON Schema: {problem}", "correct that keyword")

    def fixed(self, key: str, text: str) -> str:
        """Text that is never filled in, with its quotations resolved."""
        try:
            return fixed_text(text)
        except ExpressionError as problem:
            cause = f"'{key}' is fixed text: {problem.cause}"
            raise self.at(key).error(cause, problem.fix) from problem

    def graph(self, steps: list[Step], *, in_order: bool = False) -> None:
        index_of: dict[str, int] = {}
        for index, step in enumerate(steps):
            if index_of.setdefault(step.id, index) != index:
                raise self.at(index).error("another step has this id", "rename one")
        inside = replace(self, steps=self.steps | set(index_of), depth=self.depth + 1)
        for index, step in enumerate(steps):
            inside.at(index).step(step)
        if cycle := find_cycle(waits_for(steps, in_order=in_order)):
            cause = f"the steps form a cycle: {' -> '.join(cycle)}"
            raise self.at(index_of[cycle[0]]).error(cause, "remove one dependency")

    def step(self, step: Step) -> None:
        if self.depth > MAX_DEPTH:
            raise self.error(f"steps nest deeper than {MAX_DEPTH} levels", "flatten them")
        for name, kinds in _ONLY_FOR.items():
            if name in step.model_fields_set and step.kind not in kinds:
                key = name.rstrip("_")
                cause = f"'{key}' does nothing in a step of kind '{step.kind}'"
                raise self.at(key).error(cause, f"it belongs to {' or '.join(kinds)} steps")
        for name in step.depends_on:
            self.at("depends_on").known("step", name, self.steps)
        for keys, template in step.templates().items():
            # A schema's descriptions are plain text, in which braces are no mistake.
            if keys != ("output",) or isinstance(template, str) or "${{" in str(template):
                self.at(*keys)._template(template)
        for key, value in (("when", step.when), ("with", step.with_)):
            if isinstance(value, str) and not lone_expression(value):
                fix = "write it as ${{ … }}, with nothing outside the braces"
                raise self.at(key).error(f"'{key}' is text, not one expression", fix)
        self.at("critic")._critic(step.critic)
        self.build.checks[step.kind](step, self)

    def _critic(self, critic: Critic | None) -> None:
        if critic:
            self.at("model").models(critic.model)
            critic.rubric = [self.fixed("rubric", point) for point in critic.rubric]
            for name in critic.checks:
                self.at("checks").from_project("check", name, self.build.catalog.checks)

    def _agent(self, agent: Agent) -> None:
        self.at("model").models(*agent.model)
        self.at("output").schema(agent.output)
        self.at("critic")._critic(agent.critic)
        self.at("delegates").agents(*agent.delegates)
        catalog = self.build.catalog
        agent.tools = [tool for name in agent.tools for tool in catalog.groups.get(name, [name])]
        agent.tools = [name for name in dict.fromkeys(agent.tools) if name not in agent.given_tools]
        for index, name in enumerate(agent.tools):
            self.at("tools", index).from_project("tool", name, catalog.tools)
        agent.instructions = self.fixed("instructions", agent.instructions)

    def _template(self, template: Any) -> None:
        if isinstance(template, dict | list):
            parts = template.items() if isinstance(template, dict) else enumerate(template)
            for key, part in parts:
                self.at(key)._template(part)
        elif isinstance(template, str):
            try:
                check_template(template)
            except ExpressionError as problem:
                raise self.error(problem.cause, problem.fix) from problem
            for path in paths_in(template):
                self._path(*path)

    def _path(self, root: str, *rest: str) -> None:
        if root in ("true", "false", "null"):
            raise self.error(f"'{root}' is read as a name", f"write `{root}`")
        if root == "item" and not self.has_item:
            raise self.error("'item' exists only in a fan_out's step", "use 'input'")
        self.known("name", root, ("input", "item", "steps"))
        if root == "steps":
            if not rest:
                raise self.error("'steps' needs a step's id", "write steps.ID.output")
            self.known("step", rest[0], self.steps)
            if rest[1:]:
                self.known("field", rest[1], ("output", "status", "error"))
