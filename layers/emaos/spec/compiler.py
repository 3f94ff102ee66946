"""Turns a workflow file into a Definition, refusing whatever can be seen to be wrong."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from emaos.base.errors import UserError, suggest
from emaos.spec import schemas
from emaos.spec.catalog import Catalog
from emaos.spec.definition import Definition
from emaos.spec.dependencies import find_cycle, needs
from emaos.spec.expressions import ExpressionError, expressions_in, lone_expression, paths_in
from emaos.spec.format import (
    MAX_DEPTH,
    MAX_ITEMS,
    Agent,
    Critic,
    Directed,
    Location,
    Schema,
    Step,
    Workflow,
)
from emaos.spec.models import ALIASES, Model
from emaos.spec.settings import Settings
from emaos.spec.templates import check_template, fixed_text
from emaos.spec.yaml_file import YamlFile

_ONLY_FOR = {
    "task": ("agent",),
    "output": ("agent",),
    "model": ("agent",),
    "context": ("agent",),
    "cache_minutes": ("agent",),
    "with_": ("tool", "workflow"),
}


def compile_workflow(
    path: Path, known: Mapping[str, Path], catalog: Catalog, settings: Settings
) -> Definition:
    build = _Build(known, catalog, settings)
    root = build.load(path, None, (), 0)
    return Definition(
        root=root,
        input_place=build.input_places[root],
        workflows=build.workflows,
        catalog=catalog.only(build.used),
        models=build.models,
        daily_usd=settings.daily_usd,
        guardrail=settings.guardrail,
    )


class _Build:
    """What has been gathered from a workflow and those that it calls."""

    def __init__(self, known: Mapping[str, Path], catalog: Catalog, settings: Settings) -> None:
        self.known, self.catalog, self.settings = known, catalog, settings
        self.workflows: dict[str, Workflow] = {}
        self.models: dict[str, Model] = {name: settings.resolve(name) for name in ALIASES}
        self.used: set[str] = set()
        self.tried: set[str] = set()
        self.input_places: dict[str, str] = {}
        self._checked_at: dict[str, int] = {}

    def load(self, path: Path, name: str | None, callers: tuple[str, ...], depth: int) -> str:
        if name and self._checked_at.get(name, -1) >= depth:
            return name
        source = YamlFile(path)
        workflow = source.parse(Workflow, name=path.stem)
        name = name or workflow.name
        _Checker(self, source, workflow, (*callers, name)).check(depth)
        self.workflows[name], self._checked_at[name] = workflow, depth
        self.input_places[name] = source.error(("input",), "", "").place
        return name


@dataclass(frozen=True)
class _Place:
    """Where a value stands, and what its expressions can see from there."""

    where: Location
    depth: int
    steps: frozenset[str] = frozenset()
    in_fan_out: bool = False

    def at(self, *keys: str | int) -> "_Place":
        return replace(self, where=(*self.where, *keys))


@dataclass
class _Checker:
    build: _Build
    source: YamlFile
    workflow: Workflow
    callers: tuple[str, ...]

    def check(self, depth: int) -> None:
        top, workflow = _Place((), depth), self.workflow
        self._schema(workflow.input, top.at("input"))
        self._schema(workflow.output, top.at("output"))
        for name, agent in workflow.agents.items():
            self._agent(agent, top.at("agents", name))
        self._graph(workflow.steps, top.at("steps"))
        everything = frozenset(step.id for step in workflow.steps)
        self._template(workflow.result, replace(top, steps=everything).at("result"))

    def _error(self, place: _Place, cause: str, fix: str) -> UserError:
        return self.source.error(place.where, cause, fix)

    def _known(self, kind: str, name: str, known: Collection[str], place: _Place) -> None:
        if name not in known:
            raise self._error(place, f"{kind} '{name}' is not defined", suggest(name, known))

    def _agents(self, names: list[str], place: _Place) -> None:
        for index, name in enumerate(names):
            self._known("agent", name, self.workflow.agents, place.at(index))

    def _from_project(self, kind: str, name: str, known: Collection[str], place: _Place) -> None:
        for server, (cause, fix) in self.build.catalog.unavailable.items():
            if name not in known and f"{name}_".startswith(f"{server}_"):
                raise self._error(place, cause, fix)
        self._known(kind, name, known, place)
        self.build.used.add(name)

    def _models(self, names: list[str], place: _Place) -> None:
        for name in names:
            try:
                self.build.models[name] = self.build.settings.resolve(name)
            except UserError as problem:
                raise self._error(place, problem.cause, problem.fix) from problem

    def _schema(self, schema: Schema | None, place: _Place) -> None:
        if isinstance(schema, str):
            self._from_project("pydantic class", schema, self.build.catalog.classes, place)
        elif schema is not None and (flaw := schemas.schema_error(schema)):
            raise self._error(place, f"not a JSON Schema: {flaw}", "correct that keyword")

    def _critic(self, critic: Critic | None, place: _Place) -> None:
        if critic:
            self._models([critic.model], place.at("model"))
            critic.rubric = [self._fixed(point, "rubric", place) for point in critic.rubric]
            for name in critic.checks:
                self._from_project("check", name, self.build.catalog.checks, place.at("checks"))

    def _agent(self, agent: Agent, place: _Place) -> None:
        self._models(agent.model, place.at("model"))
        self._schema(agent.output, place.at("output"))
        self._critic(agent.critic, place.at("critic"))
        self._agents(agent.delegates, place.at("delegates"))
        catalog = self.build.catalog
        agent.tools = [tool for name in agent.tools for tool in catalog.groups.get(name, [name])]
        agent.tools = [name for name in dict.fromkeys(agent.tools) if name not in agent.given_tools]
        for index, name in enumerate(agent.tools):
            self._from_project("tool", name, catalog.tools, place.at("tools", index))
        agent.instructions = self._fixed(agent.instructions, "instructions", place)

    def _fixed(self, text: str, key: str, place: _Place) -> str:
        try:
            return fixed_text(text)
        except ExpressionError as problem:
            cause = f"'{key}' is fixed text: {problem.cause}"
            raise self._error(place.at(key), cause, problem.fix) from problem

    def _graph(self, steps: list[Step], place: _Place, *, in_order: bool = False) -> None:
        index_of: dict[str, int] = {}
        for index, step in enumerate(steps):
            if index_of.setdefault(step.id, index) != index:
                raise self._error(place.at(index), "another step has this id", "rename one")
        inside = replace(place, steps=place.steps | set(index_of), depth=place.depth + 1)
        for index, step in enumerate(steps):
            self._step(step, inside.at(index))
        graph = {step.id: needs(step) for step in steps}
        for before, after in zip(steps, steps[1:] if in_order else [], strict=False):
            graph[after.id].append(before.id)
        if cycle := find_cycle(graph):
            cause = f"the steps form a cycle: {' -> '.join(cycle)}"
            raise self._error(place.at(index_of[cycle[0]]), cause, "remove one dependency")

    def _step(self, step: Step, place: _Place) -> None:
        if place.depth > MAX_DEPTH:
            raise self._error(place, f"steps nest deeper than {MAX_DEPTH} levels", "flatten them")
        for field, kinds in _ONLY_FOR.items():
            if field in step.model_fields_set and step.kind not in kinds:
                key = field.rstrip("_")
                cause = f"'{key}' does nothing in a step of kind '{step.kind}'"
                raise self._error(place.at(key), cause, f"it belongs to {' or '.join(kinds)} steps")
        for name in step.depends_on:
            self._known("step", name, place.steps, place.at("depends_on"))
        for keys, template in step.templates():
            # A schema's descriptions are plain text, in which braces are no mistake.
            if keys != ("output",) or isinstance(template, str) or "${{" in str(template):
                self._template(template, place.at(*keys))
        for key, value in (("when", step.when), ("with", step.with_)):
            if isinstance(value, str) and not lone_expression(value):
                fix = "write it as ${{ … }}, with nothing outside the braces"
                raise self._error(place.at(key), f"'{key}' is text, not one expression", fix)
        self._critic(step.critic, place.at("critic"))
        getattr(self, f"_{step.kind}_step")(step, place)

    def _template(self, template: Any, place: _Place) -> None:
        if isinstance(template, dict | list):
            for key, part in (
                template.items() if isinstance(template, dict) else enumerate(template)
            ):
                self._template(part, place.at(key))
        elif isinstance(template, str):
            try:
                check_template(template)
            except ExpressionError as problem:
                raise self._error(place, problem.cause, problem.fix) from problem
            self._names(template, place)

    def _names(self, template: str, place: _Place) -> None:
        for root, *rest in paths_in(template):
            if root in ("true", "false", "null"):
                raise self._error(place, f"'{root}' is read as a name", f"write `{root}`")
            if root == "item" and not place.in_fan_out:
                raise self._error(place, "'item' exists only in a fan_out's step", "use 'input'")
            self._known("name", root, ("input", "item", "steps"), place)
            if root == "steps":
                if not rest:
                    raise self._error(place, "'steps' needs a step's id", "write steps.ID.output")
                self._known("step", rest[0], place.steps, place)
                if rest[1:]:
                    self._known("field", rest[1], ("output", "status", "error"), place)

    def _agent_step(self, step: Step, place: _Place) -> None:
        if not any(expressions_in(step.agent)):
            self._known("agent", str(step.agent), self.workflow.agents, place.at("agent"))
        if not (step.task or "").strip():
            raise self._error(place, "an agent step needs a task", "add 'task:'")
        self._models(step.model, place.at("model"))
        if step.cache_minutes and not self.workflow.only_reads(step, self.build.catalog):
            cause = "only a named agent with no side effects, delegates or memory can be cached"
            raise self._error(place.at("cache_minutes"), cause, "remove 'cache_minutes'")
        if not lone_expression(step.output):
            self._schema(step.output, place.at("output"))

    def _tool_step(self, step: Step, place: _Place) -> None:
        name, tools = str(step.tool), self.build.catalog.tools
        self._from_project("tool", name, tools, place.at("tool"))
        if isinstance(step.with_, str):
            return
        parameters = tools[name].parameters
        if parameters.get("additionalProperties") is False:
            for key in step.with_:
                self._known("argument", key, parameters["properties"], place.at("with", key))
        for key in parameters.get("required", []):
            if key not in step.with_:
                cause = f"tool '{name}' needs the argument '{key}'"
                raise self._error(place.at("tool"), cause, "add it under 'with:'")
        written = {k: v for k, v in step.with_.items() if not any(expressions_in(v))}
        for problem in schemas.violations(written, {**parameters, "required": []}, "with"):
            raise self._error(place.at("with"), problem, f"give what tool '{name}' takes")

    def _steps_step(self, step: Step, place: _Place) -> None:
        self._graph(step.steps or [], place.at("steps"))

    def _pipeline_step(self, step: Step, place: _Place) -> None:
        assert step.pipeline
        self._graph(step.pipeline.stages, place.at("pipeline", "stages"), in_order=True)

    def _fan_out_step(self, step: Step, place: _Place) -> None:
        assert step.fan_out
        fan_out, place = step.fan_out, place.at("fan_out")
        if isinstance(fan_out.over, str) and not lone_expression(fan_out.over):
            fix = "give a list, or one ${{ }} expression"
            raise self._error(place.at("over"), "'over' is text, not a list", fix)
        if isinstance(fan_out.over, list) and len(fan_out.over) > MAX_ITEMS:
            raise self._error(place.at("over"), f"over {MAX_ITEMS:,} items", "split the list")
        self._models([fan_out.model], place.at("model"))
        self._step(fan_out.step, replace(place, in_fan_out=True, depth=place.depth + 1).at("step"))

    def _directed(self, directed: Directed, place: _Place) -> None:
        self._models([directed.model] if directed.model else [], place.at("model"))
        self._agents([directed.agent] if directed.agent else [], place.at("agent"))

    def _plan_step(self, step: Step, place: _Place) -> None:
        assert step.plan
        self._directed(step.plan, place.at("plan"))
        self._agents(step.plan.agents, place.at("plan", "agents"))
        if not self.workflow.agents:
            raise self._error(place, "there is no agent to plan for", "add one under 'agents:'")

    def _supervisor_step(self, step: Step, place: _Place) -> None:
        assert step.supervisor
        self._directed(step.supervisor, place.at("supervisor"))
        self._agents(step.supervisor.workers, place.at("supervisor", "workers"))

    def _debate_step(self, step: Step, place: _Place) -> None:
        assert step.debate
        self._agents(step.debate.agents, place.at("debate", "agents"))
        self._fixed(step.debate.group or "", "group", place.at("debate"))
        if step.debate.adjudicator:
            self._agents([step.debate.adjudicator], place.at("debate", "adjudicator"))

    def _approval_step(self, step: Step, place: _Place) -> None:
        assert step.approval
        self._fixed(step.approval.group or "", "group", place.at("approval"))
        self._schema(step.approval.output, place.at("approval", "output"))

    def _workflow_step(self, step: Step, place: _Place) -> None:
        known, place = self.build.known, place.at("workflow")
        if any(expressions_in(step.workflow)):
            self._choosable_workflows(place)
            return
        name = str(step.workflow)
        if name in self.callers:
            cause = f"the workflow calls itself: {' -> '.join([*self.callers, name])}"
            raise self._error(place, cause, "remove the recursion; fan_out repeats work")
        self._known("workflow", name, known, place)
        self.build.load(known[name], name, self.callers, place.depth)

    def _choosable_workflows(self, place: _Place) -> None:
        """An expression may pick any valid workflow. The run refuses recursion when it meets it."""
        for name, path in self.build.known.items():
            if name not in self.callers and name not in self.build.tried:
                self.build.tried.add(name)
                with contextlib.suppress(UserError):
                    self.build.load(path, name, self.callers, place.depth)
