"""Accepted answers, kept for a tenant's identical steps that ask for it with `cache_minutes`."""

import time

from emaos.base.encoding import digest
from emaos.base.errors import NotFound
from emaos.engine.job import StepJob
from emaos.store.cache import ResultCache
from emaos.store.events import ResultReused
from emaos.store.records import INLINE_TRACE_BYTES, Result


def _keys(job: StepJob) -> tuple[str, str]:
    """From all that the agent and its critic are shown; and from that, the input and the caller."""
    definition, critic, assignment = job.definition, job.critic, job.assignment
    models = [*(job.step.model or job.agent.model), *([critic.model] if critic else [])]
    unseen = {"run_id", "is_cached", *([] if job.step.context == "trace" else ["trace"])}
    shared = digest(
        [
            part.model_dump(mode="json")
            for part in (job.agent, job.brief, critic, definition.guardrail)
            if part
        ],
        [h.model_dump(mode="json", exclude={"result": unseen}) for h in assignment.handoffs],
        assignment.feedback,
        *([assignment.draft.model_dump()] if assignment.draft else []),
        [definition.models[name].id for name in models],
        [definition.catalog.tools[name].model_dump() for name in job.agent.tools],
        job.output and definition.schema_of(job.output),
        job.step.context,
    )
    return shared, digest(shared, assignment.input.model_dump(), job.run.caller)


def look_up(job: StepJob) -> Result | None:
    """A hit skips the agent and the rubric. Checks still run, since they may read more."""
    if not job.step.cache_minutes or job.record.feedback:
        return None
    entry = ResultCache(job.store.deployment, job.run.tenant).newest(_keys(job))
    if not entry or entry.kept + 60 * job.step.cache_minutes < time.time():
        return None
    try:
        result = job.produced(job.blobs.load(entry.result.output))
        if entry.result.trace:
            result.trace = job.blobs.save(job.blobs.load(entry.result.trace), INLINE_TRACE_BYTES)
    except NotFound:  # Retention took it.
        return None
    result.is_cached, result.is_personal = True, entry.result.is_personal
    result.flags, result.artifacts = entry.result.flags, entry.result.artifacts
    reused = ResultReused(job.record.path, from_run=entry.result.run_id, output=result.output)
    job.unsaved.append(reused)
    return result


def keep(job: StepJob, result: Result) -> None:
    if job.step.cache_minutes and result.status == "complete" and not result.is_cached:
        shared, personal = _keys(job)
        cache = ResultCache(job.store.deployment, job.run.tenant)
        cache.put(personal if result.is_personal else shared, result)
