"""Runs each case under each variant, as ordinary runs with their budgets and audit logs."""

import json
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from threading import Event
from typing import Any

import jmespath

from emaos.base.encoding import clip, digest
from emaos.base.errors import UserError
from emaos.client import Client
from emaos.documents.files import File
from emaos.evals import subjects
from emaos.evals.report import CaseResult, Report, Score, compare
from emaos.evals.suite import Case, Suite, Variant
from emaos.project import Project
from emaos.service import Service, starting
from emaos.service.attaching import Attachments
from emaos.service.views import Run
from emaos.spec.definition import Definition

AS_WRITTEN = "as written"
_OUTAGES = ("model_error", "internal_error", "not_allowed")


@dataclass
class _Question:
    case: Case
    attachments: Attachments
    input: dict[str, Any]
    scorer: Definition | None

    @property
    def fingerprint(self) -> str:
        return digest(self.case.model_dump(exclude={"files"}), self.input)


def evaluate(
    client: Client,
    suite: Suite,
    *,
    baseline: Report | None = None,
    id: str | None = None,
    concurrency: int = 4,
    isolated: bool = True,
    watch: Callable[[Score, CaseResult], None] = lambda score, outcome: None,
) -> Report:
    """With the `id` of an earlier evaluation, the runs that it made are not paid for again.

    When `isolated`, each variant has a new tenant in place of the client's, so that what its
    runs store reaches neither real work nor another variant.
    """
    project, variants = client.project, suite.variants or {AS_WRITTEN: Variant()}
    questions = _questions(project, suite)
    definitions = {
        (name, has_schema): subjects.subject(project, suite, variant, has_schema)
        for name, variant in variants.items()
        for has_schema in {question.case.output is not None for question in questions}
    }
    for definition in definitions.values():
        definition.side_effects = _allowed_effects(suite, definition, isolated)
    trials = [
        (name, definitions[name, question.case.output is not None], question)
        for question in questions
        for name in variants
    ]
    for _, definition, question in trials:  # Every mistake is found before anything is spent.
        try:
            starting.checked_input(definition, question.input)
        except UserError as problem:
            cause = f"case '{question.case.id}': {problem.cause}"
            raise suite.error(cause, "correct its 'input' or 'files'") from problem
    asked = {question.fingerprint for question in questions}
    if baseline and asked.isdisjoint(o.fingerprint for o in baseline.scores[0].outcomes):
        raise suite.error("the baseline has none of these cases", "save a new one with --json")

    id, stopped = id or starting.new_id(), Event()
    client.service(project)
    examiners = {name: _Examiner(copy(client), id, name, stopped) for name in variants}
    for name, examiner in examiners.items():
        examiner.client.tenant = f"eval-{digest(id, name)[:8]}" if isolated else client.tenant
    scores = {
        name: Score(variant=name, tenant=examiners[name].client.tenant, models=_models(definition))
        for (name, _), definition in definitions.items()
    }
    pool = ThreadPoolExecutor(concurrency)
    try:
        outcomes = pool.map(lambda trial: examiners[trial[0]].examine(*trial[1:]), trials)
        for (name, _, _), outcome in zip(trials, outcomes, strict=True):
            scores[name].outcomes.append(outcome)
            watch(scores[name], outcome)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    return _report(suite, id, list(scores.values()), baseline)


def _allowed_effects(suite: Suite, definition: Definition, isolated: bool) -> list[str] | None:
    if suite.side_effects is True:
        return None
    # A built-in tool changes only what is stored for the tenant, who is then a new one.
    tools = definition.catalog.tools.values()
    own = [spec.name for spec in tools if isolated and spec.source == "built-in"]
    return [*own, *(suite.side_effects or [])]


def _questions(project: Project, suite: Suite) -> list[_Question]:
    questions, folder = [], suite.path.parent
    scorers: dict[str, Definition] = {}
    for case in suite.all_cases:
        attachments = Attachments(
            {name: folder / path for name, path in case.files.items()}
            if isinstance(case.files, dict)
            else [folder / path for path in case.files]
        )
        asked = {"eval_task": case.task, "eval_output": case.output} if suite.agent else {}
        rules = digest(case.checks, case.rubric)
        if (case.checks or case.rubric) and rules not in scorers:
            scorers[rules] = subjects.scorer(project, suite, case)
        given = attachments.added_to(case.input | asked)
        if written := [File.of(n, text.encode()).model_dump() for n, text in case.texts.items()]:
            given["files"] = [*given.get("files", []), *written]
        questions.append(_Question(case, attachments, given, scorers.get(rules)))
    return questions


def _models(definition: Definition) -> list[str]:
    agents = definition.workflows[definition.root].agents.values()
    return sorted({definition.models[name].id for agent in agents for name in agent.model})


@dataclass
class _Examiner:
    client: Client
    id: str
    variant: str
    stopped: Event

    @cached_property
    def service(self) -> Service:
        return self.client.service()

    def examine(self, definition: Definition, question: _Question) -> CaseResult:
        case, key = question.case, (self.variant, question.fingerprint)
        question.attachments.upload(self.service)
        for name, text in case.texts.items():
            self.service.upload(name, text.encode())
        run = self._run(definition, question.input, key)
        problems = _shortfall(run) or differences(case.expect, run.output)
        is_unscored, scoring_usd = _met_outage(run), 0.0
        if question.scorer and not problems:
            asked = {"question": case.task or question.input, "reference": case.reference}
            scoring = self._run(question.scorer, {**asked, "answer": run.output}, key)
            problems, scoring_usd = _shortfall(scoring), float(scoring.usage.usd)
            was_rejected = scoring.error and scoring.error.code == "rejected"
            is_unscored = bool(problems) and not was_rejected
            problems = [problem.rpartition("attempts; last: ")[2] for problem in problems]
        began, ended = map(datetime.fromisoformat, (run.created, run.finished or run.created))
        return CaseResult(
            case=case.id,
            fingerprint=question.fingerprint,
            run_id=run.id,
            verdict="passed" if not problems else "unscored" if is_unscored else "failed",
            problems=problems,
            calls=run.usage.calls,
            tokens=run.usage.input_tokens + run.usage.output_tokens,
            usd=float(run.usage.usd),
            seconds=(ended - began).total_seconds(),
            scoring_usd=scoring_usd,
        )

    def _run(self, definition: Definition, given: Any, key: tuple[str, str]) -> Run:
        name = digest(self.id, key, definition.model_dump(mode="json"), given)
        run_id = f"eval-{name[:16]}"
        is_old = self.service.store(run_id).find_run()
        run = self._wait(self.service.start(definition, given, run_id))
        if is_old and _met_outage(run):
            self.service.resume(run_id, {}, None)
            run = self._wait(run_id)
        if run.status == "waiting":  # Nobody is there to answer.
            self.service.cancel(run_id)
        return run

    def _wait(self, run_id: str) -> Run:
        """Looks ever more seldom: a local model needs the processor that looking takes."""
        store, pause = self.service.store(run_id), 0.05
        while store.run().status == "running":
            if self.stopped.wait(pause):
                raise CancelledError
            pause = min(pause * 1.2, 5)
        return self.service.show(run_id)


def _met_outage(run: Run) -> bool:
    errors = [run.error, *(step.error for step in run.steps)]
    return run.status != "complete" and any(error and error.code in _OUTAGES for error in errors)


def _shortfall(run: Run) -> list[str]:
    """Only a complete run can pass, whatever its output."""
    if run.error:
        return [f"{run.error.code}: {run.error.message}"]
    return [] if run.status == "complete" else [f"the run is {run.status}", *run.missing]


def differences(expect: dict[str, Any], output: Any) -> list[str]:
    found = []
    for expression, wanted in expect.items():
        try:
            value = jmespath.search(expression, output)
        except (ValueError, TypeError) as problem:
            found.append(f"{expression}: {clip(str(problem), 200)}")
            continue
        value = value.strip() if isinstance(value, str) else value
        if value != wanted or isinstance(value, bool) != isinstance(wanted, bool):
            shown = [clip(json.dumps(v, ensure_ascii=False), 100) for v in (value, wanted)]
            found.append(f"{expression} is {shown[0]}, not {shown[1]}")
    return found


def _report(suite: Suite, id: str, scores: list[Score], saved: Report | None) -> Report:
    baseline, *others = scores
    if saved:
        label = f"{saved.scores[0].variant} ({saved.id})"
        baseline, others = saved.scores[0].model_copy(update={"variant": label}), scores
    comparisons = [compare(score, baseline, suite.tolerance) for score in others]
    failures = [f"'{c.variant}' is worse than '{c.baseline}'" for c in comparisons if c.regression]
    failures += [
        f"'{score.variant}' is below min_accuracy, {suite.min_accuracy:.0%}"
        for score in scores
        if score.accuracy is not None and score.accuracy < suite.min_accuracy
    ]
    name = suite.path.stem
    return Report(suite=name, id=id, scores=scores, comparisons=comparisons, failures=failures)
