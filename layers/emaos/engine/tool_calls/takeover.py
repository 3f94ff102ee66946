"""Work that is done again takes over the side effects of the work that it replaces.

Each call counts for one attempt of one step, its claim. A call is free once that attempt is no
longer part of the run, and then goes to the first that asks for the same. So two steps that each
want a call get one each, and a step that moves or is renamed gets the one that it had.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from emaos.base.encoding import digest
from emaos.engine.job import StepJob
from emaos.engine.lineage import Lineage
from emaos.engine.tool_calls.settlement import identity
from emaos.store.call_store import CallStore, input_digest
from emaos.store.calls import CallRecord, CallRequest, Claim
from emaos.store.events import ToolReused
from emaos.store.paths import ROOT, contains
from emaos.store.records import StepRecord

WORTH_A_CURSOR = 10
SIMILAR_CALLS = 20


class Takeover:
    def __init__(self, job: StepJob, own_only: Collection[str] = ()) -> None:
        self._job, self._calls, self._own_only = job, CallStore(job.store), own_only

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage.of(self._job.store, self._job.record)

    @property
    def _scope(self) -> str | None:
        """The outermost step whose work is being done again."""
        if self._job.run.forked_from:
            return ROOT
        return next((record.path for record in self.lineage.redone), None)

    @cached_property
    def _own_calls(self) -> list[CallRecord]:
        is_first = self._scope is None and not self.lineage.written.pattern.keeps_children
        return [] if is_first else self._calls.of_task(self.lineage.task)

    def claim(self, request: CallRequest | None = None) -> Claim:
        record = self._job.record
        return Claim(
            step=record.path,
            journal_id=record.journal_id,
            fingerprint=record.fingerprint,
            rejections=len(self.lineage.written.feedback),
            request=request.id if request else None,
        )

    def is_mine(self, claim: Claim | None, request: CallRequest | None = None) -> bool:
        is_this_attempt = claim and claim.is_for(self._job.record)
        return bool(claim and is_this_attempt and (not request or claim.request == request.id))

    def held_for(self, request: CallRequest) -> CallRecord | None:
        return next((call for call in self._own_calls if self.is_mine(call.claim, request)), None)

    def may_have_called(self, request: CallRequest) -> bool:
        """Whether there is any earlier call to this tool that could be taken over."""
        if self._is_wide:
            return any(self._calls.signed(request.signature.partition("#")[0]))
        return any(call.request.name == request.name for call in self._own_calls)

    def take(self, request: CallRequest, signature: str) -> CallRecord | None:
        """A free earlier call with this signature, if there is one. It is then the request's."""
        for call, redo in self._free_here(signature, counts=True):
            return self._take(call, request, redo)
        if not self._is_wide or request.id in self._own_only:
            return None
        for prefix in (f"{signature}#{input_digest(self._job.assignment.input)}", signature):
            for call, redo in self._free_elsewhere(prefix, any_input=prefix == signature):
                return self._take(call, request, redo)
        return None

    def retry(self, request: CallRequest) -> CallRecord | None:
        """An earlier attempt's same call that had no effect, to be ordered under its old key."""
        for call, _ in self._free_here(request.signature, counts=False):
            call.state, call.claim, call.is_taken_over = "new", self.claim(request), False
            return call
        return None

    def earlier(self) -> list[CallRecord]:
        """The calls of earlier attempts at this work. No other work takes them over after this."""
        calls = [c for c in self._own_calls if c.is_taken_over or self._freeing(c) is not None]
        for call in calls:
            if call.counts and not self._stands(call.shown_to):
                call.shown_to = self.claim()
                self._job.save_calls([call])
        return calls

    def similar(self, request: CallRequest) -> list[CallRecord]:
        """Calls to the same tool on the same resource, by work that may have become this."""
        found = self._calls.signed(request.signature.rpartition("#")[0]) if self._is_wide else ()
        calls = self._calls.get_many(call_id for _, call_id in islice(found, SIMILAR_CALLS))
        return [
            call
            for call in calls.values()
            if request.signature not in call.signatures
            and not self.lineage.has_item(call.task or [])
            if self._freeing_elsewhere(call) is not None
        ]

    @property
    def _is_wide(self) -> bool:
        """Whether more is being done again than this one task."""
        return self._scope is not None and not contains(self.lineage.written.path, self._scope)

    def _free_here(
        self, signature: str, *, counts: bool
    ) -> Iterator[tuple[CallRecord, list[StepRecord]]]:
        for call in self._own_calls:
            is_same = signature in call.signatures and self._has_same_input(call)
            if is_same and call.counts == counts and (redo := self._freeing(call)) is not None:
                yield call, redo

    def _free_elsewhere(
        self, prefix: str, *, any_input: bool
    ) -> Iterator[tuple[CallRecord, list[StepRecord]]]:
        """Many items may make the very same call, so a search starts where the last ended."""
        search = digest(prefix, [(record.path, record.epoch) for record in self.lineage.redone])
        signed = self._calls.signed(prefix, after=self._calls.cursor(search))
        for passed, (place, call_id) in enumerate(signed, 1):
            call = self._calls.get(call_id)
            is_bound = call and any_input and "input" in call.read_from_context
            if call and not is_bound and (redo := self._freeing_elsewhere(call)) is not None:
                yield call, redo
            if passed % WORTH_A_CURSOR == 0:
                self._calls.set_cursor(search, place)

    def _has_same_input(self, call: CallRecord) -> bool:
        given = input_digest(self._job.assignment.input)
        return "input" not in call.read_from_context or input_digest(call.input) == given

    def _freeing_elsewhere(self, call: CallRecord) -> list[StepRecord] | None:
        is_in_scope = contains(self._scope or ROOT, call.claim.step if call.claim else call.step)
        is_other_work = call.task != self.lineage.task
        if call.counts and is_in_scope and is_other_work and not self._stands(call.shown_to):
            return self._freeing(call)
        return None

    def _freeing(self, call: CallRecord) -> list[StepRecord] | None:
        """None if the call is not free. Otherwise the steps that may no longer be kept as they are.

        Whether a finished step will be kept is not known until its turn comes. So its call is
        free, and if the step is still wanted then, it is done again and makes a call of its own.
        """
        claim, is_same_work = call.claim, call.task == self.lineage.task
        if self.is_mine(claim):
            return None
        if not claim or (is_same_work and claim.rejections != self.claim().rejections):
            return []
        holder = Lineage.find(self._job.store, claim.step)
        if not holder or not claim.is_for(holder.step):
            return []
        has_failed = is_same_work and holder.step.status == "failed"
        redo = holder.left_behind or ([holder.step] if has_failed else None)
        return redo and [record for record in redo if not record.must_redo]

    def _stands(self, claim: Claim | None) -> bool:
        holder = claim and Lineage.find(self._job.store, claim.step)
        return bool(claim and holder and claim.is_for(holder.step) and not holder.left_behind)

    def _take(
        self, call: CallRecord, request: CallRequest, redo: Sequence[StepRecord]
    ) -> CallRecord:
        job = self._job
        for record in redo:
            record.must_redo = True
        call.task, call.claim = self.lineage.task, self.claim(request)
        call.request.by_agent, call.is_taken_over = request.by_agent, call.state != "failed"
        events = []
        if call.state == "failed":  # It is safe to repeat, under the same key.
            call.state = "new"
        else:
            result = call.result if call.state == "done" else None
            taken: dict[str, Any] = {"from_step": call.step, "attempt": job.record.attempts}
            events.append(ToolReused(job.record.path, **identity(call), **taken, result=result))
        job.save_calls([call, *redo], events, self._calls.index(call))
        return call
