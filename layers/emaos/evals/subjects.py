"""The workflows that an evaluation runs: what it tests, and what scores the answers."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from emaos.base.errors import UserError, suggest
from emaos.evals.suite import Case, Suite, Variant
from emaos.project import Project
from emaos.spec.definition import Definition

_ANSWER = "eval-answer"
_TASK = "${{ input.eval_task }}\n${{ input.files || '' }}"


def subject(project: Project, suite: Suite, variant: Variant, has_schema: bool) -> Definition:
    """The suite's workflow or its one agent, as the variant changes it."""
    name = variant.workflow or suite.workflow
    definition = project.compile(name if name in project.workflows else _near(suite, name))
    workflow = definition.workflows[definition.root].model_dump(mode="json", exclude_unset=True)
    agents, changes = workflow.get("agents", {}), dict(variant.agents)
    if suite.agent:
        prompt = {} if variant.instructions is None else {"instructions": variant.instructions}
        changes[suite.agent] = changes.get(suite.agent, {}) | prompt
        schema = {"output": "${{ input.eval_output }}"} if has_schema else {}
        step = {"id": "answer", "agent": suite.agent, "task": _TASK, **schema}
        workflow |= {"input": None, "output": None, "result": None, "steps": [step]}
    elif variant.instructions is not None:
        fix = "name an 'agent:' in the suite, or write 'agents: {NAME: {instructions: …}}'"
        raise suite.error("new instructions need an agent to belong to", fix)
    for agent, settings in changes.items():
        if agent not in agents:
            raise suite.error(f"'{name}' has no agent '{agent}'", suggest(agent, agents))
        agents[agent] |= settings
    definition = _compile(project, suite, workflow) if changes else definition
    chosen = project.settings.resolve(variant.model) if variant.model else None
    return definition.with_model(chosen) if chosen else definition


def scorer(project: Project, suite: Suite, case: Case) -> Definition:
    """Hands a given answer to the engine's own critic, so checks and rubrics mean the same here."""
    critic: dict[str, Any] = {"checks": case.checks, "rubric": case.rubric, "model": suite.judge}
    critic |= {"threshold": suite.threshold, "attempts": 1}
    step = {"id": "score", "workflow": _ANSWER, "with": "${{ input }}", "critic": critic}
    nothing = {"when": False, "approval": {"prompt": "Never asked."}}
    answer = {"name": _ANSWER, "steps": [nothing], "result": "${{ input.answer }}"}
    return _compile(project, suite, {"name": "eval-score", "steps": [step]}, answer)


def _near(suite: Suite, name: str) -> Path | str:
    return suite.path.parent / name if name.lower().endswith((".yaml", ".yml")) else name


def _compile(project: Project, suite: Suite, *workflows: dict[str, Any]) -> Definition:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.yaml") for number in range(len(workflows))]
        for path, workflow in zip(paths, workflows, strict=True):
            path.write_text(json.dumps(workflow, ensure_ascii=False), "utf-8")
        try:
            named = zip((workflow["name"] for workflow in workflows), paths, strict=True)
            return project.compile(paths[0], dict(named))
        except UserError as problem:
            raise suite.error(problem.cause, problem.fix) from problem
