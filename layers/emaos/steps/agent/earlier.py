"""What earlier attempts at a task did, so that a new attempt does not do it again."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from emaos.base.encoding import clip
from emaos.engine.job import StepJob
from emaos.engine.tool_calls import ordering
from emaos.engine.tool_calls.takeover import Takeover
from emaos.providers.markup import section
from emaos.spec.expressions import describe
from emaos.store.calls import CallRecord
from emaos.store.records import LISTED

SHOWN_LENGTH = 500
_KEY = "earlier-calls"


class EarlierCall(BaseModel):
    tool: str
    arguments: dict[str, Any]
    outcome: str
    has_happened: bool
    is_owed: bool = False
    """It failed in an attempt that had exactly this one's assignment."""


class EarlierCalls(BaseModel):
    calls: list[EarlierCall] = []


def of(job: StepJob) -> list[EarlierCall]:
    """As they were when this attempt began, since a conversation's start must never change."""
    specs = job.definition.catalog.tools
    has_effects = any(not specs[name].read_only for name in job.agent.tools)
    if not (has_effects or job.agent.delegates or job.assignment.overrides.plan):
        return []
    known = job.journal.read(_KEY, EarlierCalls)
    if known or job.journal.has("agent:"):
        return known.calls if known else []
    records = Takeover(job).earlier()
    ordering.wait_for(job, records)
    calls = [described(job, r) for r in records if r.counts or r.state == "failed"]
    if calls:
        job.journal.write(_KEY, job.blobs.save(EarlierCalls(calls=calls)), [])
    return calls


def described(job: StepJob, record: CallRecord) -> EarlierCall:
    if record.state == "done":
        outcome = f"was made, and returned: {describe(job.blobs.load(record.result))}"
    elif record.counts:
        outcome = "was begun, and may have happened"
    else:
        outcome = f"did not happen: {record.error}"
    claim = record.claim
    is_own = claim and (claim.step, claim.fingerprint) == (job.record.path, job.record.fingerprint)
    return EarlierCall(
        tool=record.request.name,
        arguments=record.request.loaded(job.blobs),
        outcome=clip(outcome, SHOWN_LENGTH),
        has_happened=record.counts,
        is_owed=bool(is_own) and not record.counts,
    )


def note(calls: Sequence[EarlierCall]) -> str:
    if not calls:
        return ""
    lines = [
        f"{call.tool}({clip(describe(call.arguments), SHOWN_LENGTH)}) {call.outcome}"
        for call in calls[-LISTED:]
    ]
    more = [f"And {len(calls) - LISTED} before those."] if len(calls) > LISTED else []
    listed = section("earlier_calls", "\n".join([*lines, *more]))
    advice = "What has happened stays done. Do not do it again: use its result."
    return f"An earlier attempt at this task already called tools:\n{listed}\n{advice}"
