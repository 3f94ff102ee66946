"""Steps as an author wrote them: a whole workflow, a sub-workflow, or an inline graph."""

import contextlib
from dataclasses import replace

from emaos.base.errors import StepFailure, UserError, suggest
from emaos.engine import children, lifecycle
from emaos.engine.assignment import Scope, StepContext
from emaos.engine.job import StepJob
from emaos.engine.schedule import Child, Schedule
from emaos.engine.ticket import Route
from emaos.spec.checker import Checker
from emaos.spec.expressions import ExpressionError, expressions_in, render
from emaos.spec.format import Step, Workflow
from emaos.spec.schemas import violations
from emaos.steps.kind import Kind, Phase
from emaos.store.budget import Cap
from emaos.store.paths import ROOT


def check_inline(step: Step, here: Checker) -> None:
    here.at("steps").graph(step.inner())


def check_workflow(step: Step, here: Checker) -> None:
    """An expression may pick any valid workflow. The run refuses recursion when it meets it."""
    build, name, here = here.build, str(step.workflow), here.at("workflow")
    if any(expressions_in(name)):
        for choice, path in build.known.items():
            if choice not in here.callers and choice not in build.tried:
                build.tried.add(choice)
                with contextlib.suppress(UserError):
                    build.load(path, choice, here.callers, here.depth)
        return
    if name in here.callers:
        cause = f"the workflow calls itself: {' -> '.join([*here.callers, name])}"
        raise here.error(cause, "remove the recursion; fan_out repeats work")
    here.known("workflow", name, build.known)
    build.load(build.known[name], name, here.callers, here.depth)


def run(job: StepJob) -> Route:
    workflow, steps, context = _contents(job)
    limit = workflow.max_concurrent if workflow else None
    written = [Child(name=step.id, step=step) for step in steps]
    schedule = Schedule(context=context, children=written, limit=limit)
    return children.gather(job, "steps", schedule)


def conclude(job: StepJob) -> Route:
    workflow, steps, context = _contents(job)
    records = children.ended_children(job, (step.id for step in steps))
    missing = children.shortfall(records.values())
    results = {name: children.result(record) for name, record in records.items()}
    output = children.output(job, records[steps[-1].id])
    try:
        if workflow and workflow.result is not None:
            output = render(workflow.result, Scope(job.blobs, context, results))
        schema = workflow and workflow.output and job.definition.schema_of(workflow.output)
        if schema and (problems := violations(output, schema, "result")):
            raise StepFailure("invalid_output", "; ".join(problems))
    except StepFailure:
        # What is missing explains it, and is the first cause.
        children.raise_first_failure(records.values() if missing else [], of_any_policy=True)
        raise
    return lifecycle.produce(job, children.concluded(job, output, missing, records.values(), steps))


def _contents(job: StepJob) -> tuple[Workflow | None, list[Step], StepContext]:
    if job.step.steps:
        return None, job.step.steps, job.child_context()
    if job.record.path == ROOT:
        return job.workflow, job.workflow.steps, job.child_context()

    name, known = render(job.step.workflow, job.scope), job.definition.workflows
    callers = [*job.assignment.callers, job.assignment.workflow]
    if not isinstance(name, str) or name not in known:
        raise ExpressionError(f"there is no valid workflow '{name}'", suggest(name, known))
    if name in callers:
        raise ExpressionError(f"the workflow calls itself: {' -> '.join([*callers, name])}")
    given = job.definition.checked_input(name, render(job.step.with_, job.scope))
    # A sub-workflow sees its input alone, and is told what is missing before it.
    short = (handoff for handoff in job.assignment.handoffs if handoff.result.missing)
    gaps = [handoff.model_copy(update={"quoted": True}) for handoff in short]
    caps = [*job.assignment.caps, *_own_cap(job, known[name])]
    outer = job.child_context(item=None, steps={}, handoffs=gaps, caps=caps)
    own = {"workflow": name, "callers": callers, "input": job.blobs.save(given)}
    context = outer.model_copy(update=own)
    return known[name], known[name].steps, context


def _own_cap(job: StepJob, workflow: Workflow) -> list[Cap]:
    """A sub-workflow's budget holds as well as the run's, where its author set one."""
    limits = workflow.budget.model_dump(exclude_defaults=True, exclude={"minutes"})
    return [Cap(scope=f"step#{job.record.path}/", **limits)] if limits else []


PHASES = [Phase("Run the steps", run, then=conclude), Phase("Conclude", conclude)]
INLINE = Kind("steps", check_inline, PHASES)
WORKFLOW = replace(INLINE, key="workflow", check=check_workflow)
