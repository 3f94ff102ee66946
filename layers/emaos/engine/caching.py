"""Accepted answers, kept for a tenant's identical steps that ask for it with `cache_minutes`."""

import time

from pydantic import BaseModel

from emaos.base.encoding import digest
from emaos.base.errors import NotFound
from emaos.engine.job import StepJob
from emaos.store.events import Event
from emaos.store.records import FORMAT, INLINE_TRACE_BYTES, Result


class CachedResult(BaseModel):
    result: Result
    kept: float


def partition(tenant: str) -> str:
    return f"{tenant}##cache"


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
    rows = job.store.runs.get_many(partition(job.run.tenant), _keys(job)).values()
    entries = (CachedResult.model_validate_json(row["body"]) for row in rows)
    entry = max(entries, key=lambda entry: entry.kept, default=None)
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
    source = {"from_run": entry.result.run_id, "output": result.output}
    job.unsaved.append(Event("result.reused", job.record.path, source))
    return result


def keep(job: StepJob, result: Result) -> None:
    if job.step.cache_minutes and result.status == "complete" and not result.is_cached:
        entry, (shared, personal) = CachedResult(result=result, kept=time.time()), _keys(job)
        row = {"format": FORMAT, "kept": int(entry.kept), "body": entry.model_dump_json()}
        key = personal if result.is_personal else shared
        job.store.runs.write(job.store.runs.put(partition(job.run.tenant), key, row))
