"""The planner: writes a graph of steps, which is held to the same rules as a written one."""

import re
from collections import Counter
from typing import Any

from emaos.engine import lifecycle
from emaos.engine.assignment import PlanRules
from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.spec.dependencies import find_cycle
from emaos.spec.format import MAX_STEPS, NAME_PATTERN
from emaos.spec.schemas import object_of
from emaos.steps.agent import executor
from emaos.store.events import TaskPlanned
from emaos.store.paths import child_path


def plan(job: StepJob) -> Route:
    rules, origin = job.assignment.overrides.plan, job.record.origin
    assert rules and origin

    def examine(written: Any) -> list[str]:
        steps = written["steps"]
        return _faults(steps, rules) or _claim(job, origin.parent, steps, rules)

    result = executor.work(job, schema=_schema(job, rules), examine=examine, invalid="invalid_plan")
    steps = _renamed(job.blobs.load(result.output)["steps"], rules)
    result.output = job.blobs.save({"steps": steps})
    if steps:
        job.unsaved.append(TaskPlanned(origin.parent, plan=result.output))
    return lifecycle.produce(job, result)


def _schema(job: StepJob, rules: PlanRules) -> dict[str, Any]:
    """Rules out what it can, since a model that is held to a schema then cannot write it."""
    step = object_of(
        id={"type": "string"},
        agent={"type": "string", "enum": rules.agents},
        task={"type": "string", "minLength": 1},
    )
    step["properties"] |= {
        "depends_on": {"type": "array", "items": {"type": "string"}},
        "model": {"enum": [*job.definition.models, None]},
        "priority": {"type": ["integer", "null"]},
    }
    if rules.inputs:
        step["properties"]["inputs"] = {"type": "array", "items": {"enum": rules.inputs}}
    fewest = 0 if rules.may_be_empty else 1
    return object_of(steps={"type": "array", "items": step, "minItems": fewest})


def _faults(steps: list[dict[str, Any]], rules: PlanRules) -> list[str]:
    if len(steps) > MAX_STEPS:
        return [f"a plan has at most {MAX_STEPS} steps"]
    ids = Counter(step["id"] for step in steps)
    faults = [f"{count} steps have the id '{name}'" for name, count in ids.items() if count > 1]
    for step in steps:
        name = step["id"]
        if not re.fullmatch(NAME_PATTERN, name):
            faults.append(f"the id '{name}' must be at most 64 letters, digits, '-' and '_'")
        if not step["task"].strip():
            faults.append(f"step '{name}' has no task")
        if step.get("inputs") and not rules.inputs:
            faults.append(f"step '{name}' names inputs, and there are none")
        unknown = [n for n in step.get("depends_on", []) if n not in ids and n not in rules.earlier]
        faults += [f"step '{name}' depends on '{need}', which is no step's id" for need in unknown]
    graph = {step["id"]: step.get("depends_on", []) for step in _renamed(steps, rules)}
    if cycle := find_cycle(graph):
        faults.append(f"the steps form a cycle: {' -> '.join(cycle)}")
    return faults[:20]


def _claim(job: StepJob, parent: str, steps: list[dict[str, Any]], rules: PlanRules) -> list[str]:
    paths = {child_path(parent, step["id"]) for step in _renamed(steps, rules)}
    too_many = job.ledger.claim_agents(paths, job.caps)
    return [f"{len(steps)} steps are too many: {too_many}"] if too_many else []


def _renamed(steps: list[dict[str, Any]], rules: PlanRules) -> list[dict[str, Any]]:
    """A later round may use an id again; the earlier step keeps its own record."""
    taken, names = {*rules.earlier, *(step["id"] for step in steps)}, {}
    for name in (step["id"] for step in steps if step["id"] in rules.earlier):
        numbered = (f"{name[:58]}-{n}" for n in range(2, len(taken) + 3))
        names[name] = next(new for new in numbered if new not in taken)
        taken.add(names[name])

    def renamed(step: dict[str, Any]) -> dict[str, Any]:
        own = step["id"]
        needs = [n if n == own else names.get(n, n) for n in step.get("depends_on", [])]
        return {**step, "id": names.get(own, own), "depends_on": needs}

    return [renamed(step) for step in steps]
