"""Carries out ordered calls. This alone runs a project's code, under a role of its own."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from emaos.base import xray
from emaos.base.deployment import Deployment
from emaos.engine.ticket import Route, Ticket
from emaos.store.breakers import PATIENCE_SECONDS, PROBE_AFTER_SECONDS, Breaker
from emaos.store.call_store import CallStore
from emaos.store.calls import DIED, TRIES, CallRecord, Inspection
from emaos.store.leases import Lease
from emaos.store.run_store import RunStore, VersionConflict
from emaos.toolhost import hosted
from emaos.toolhost.host import Died, Host
from emaos.toolhost.hosted import CallOutcome

IMPORT_SECONDS = 45
GRACE_SECONDS = 5
"""For saving that a call has started, and again for saving its outcome."""

_host = Host(hosted.set_up)


def run_calls(deployment: Deployment, ticket: Ticket) -> Ticket:
    _host.start()
    store = RunStore(deployment, ticket.tenant, ticket.run_id)
    calls = [_Call(store, *found) for found in CallStore(store).for_worker(ticket.calls)]
    if not calls:  # The tenant was erased, so not even a lease may be written.
        return ticket.model_copy(update={"next": Route.DONE, "calls": []})
    lease = Lease(store, ticket.path, ticket.generation, ticket.alive_until)
    with lease.kept():
        if time.time() < ticket.deadline:
            _make([call for call in calls if call.is_due and call.prepare()], ticket.deadline)
    made = [call.record.request.id for call in calls if call.record.has_effects]
    changes = {"next": ticket.then, "calls": [], "made": made, "alive_until": lease.until}
    return ticket.model_copy(update=changes)


def _make(calls: list["_Call"], deadline: float) -> None:
    """They share a process, so one that overruns is ended for certain once the others are done."""
    longest = max((call.record.request.traits.timeout for call in calls), default=0)
    end = min(time.time() + longest + GRACE_SECONDS, deadline)
    try:
        with ThreadPoolExecutor(len(calls) or 1) as pool:
            for made in [pool.submit(xray.carried(call.make), end) for call in calls]:
                made.result()
    finally:
        if any(call.cut_off for call in calls):
            _host.kill()
    for call in calls:
        if call.cut_off:
            call.keep(call.cut_off)


class _Call:
    def __init__(
        self, store: RunStore, record: CallRecord, breaker: Breaker, is_stopped: bool
    ) -> None:
        self._store, self._calls, self.record = store, CallStore(store), record
        self._breaker, self._seconds = breaker, 0.0
        is_retry = record.state == "started" and record.will_retry
        self.is_due = not is_stopped and (record.state in ("ordered", "suspended") or is_retry)
        self.cut_off: CallOutcome | None = None

    def prepare(self) -> bool:
        """Whether the call is to be made now. If not, its row says why."""
        record = self.record
        if record.request.kind in ("check", "class") or record.state == "suspended":
            return True
        if record.state == "started":
            record.may_have_acted = record.has_effects
        found = self._inspect()
        if isinstance(found, CallOutcome):
            record.fail(self._store.blobs, found.value)
        elif record.request.kind == "inspection":
            record.state, record.result = "done", self._store.blobs.save(found)
        elif self._fits(found) and self._passes_breaker():
            return True
        with contextlib.suppress(VersionConflict):
            self._store.save(record)
        return False

    def _inspect(self) -> Inspection | CallOutcome:
        work = partial(hosted.inspect, self._store.tenant, self._store.run_id, self.record.request)
        try:
            return _host.run(work, IMPORT_SECONDS)
        except (Died, TimeoutError):
            _host.kill()
            _host.start()
        cause = f"ended the process, or took over {IMPORT_SECONDS} s"
        return CallOutcome("refused", f"importing the tool or checking its arguments {cause}")

    def _fits(self, deployed: Inspection) -> bool:
        """The run's settings date from its start, and the code may have been deployed since."""
        record, request, before = self.record, self.record.request, self.record.request.traits
        request.traits = before.tightened(deployed.traits)
        is_other_code = request.approved_code not in (None, deployed.code)
        request.traits.approval |= is_other_code
        record.code_digest, record.validated_signature = deployed.code, deployed.signature
        is_unapproved = is_other_code or (request.traits.approval and not before.approval)
        if record.may_have_acted and not request.traits.repeatable:
            record.end_in_doubt(self._store.blobs, "a try failed, and it is no longer idempotent")
        elif is_unapproved or before.read_only != request.traits.read_only:
            record.state = "new"
        else:
            return True
        return False

    def _passes_breaker(self) -> bool:
        """An agent is told that the tool is off. A tool step waits for a probe."""
        record, breaker = self.record, self._breaker
        if breaker.lets_through():
            return True
        # Those that have failed give up first, so that bad items cannot use up every probe.
        patience = PATIENCE_SECONDS + (0 if record.error else 2 * PROBE_AFTER_SECONDS)
        if record.request.by_agent or breaker.open_for > patience:
            last = f" (last, {record.error})" if record.error else ""
            way = "Go on without it." if record.request.by_agent else "Resume when it works."
            record.fail(self._store.blobs, f"{breaker.explanation}{last}. {way}")
            record.code = "circuit_open"
            record.ask_if_in_doubt()
        else:
            record.state, record.wake_in = "ordered", breaker.next_probe_in
        return False

    def make(self, end: float) -> None:
        record, request, store = self.record, self.record.request, self._store
        if not self._begin(end):
            return
        began = time.time()
        allowed = max(0, min(request.traits.timeout, end - began))
        work = partial(hosted.invoke, store.tenant, store.run_id, record, xray.invocation())
        with xray.span(f"execute_tool {request.name}", tool=request.name) as annotations:
            try:
                outcome = _host.run(work, allowed)
            except TimeoutError:
                cause = f"TimeoutError: no result within {allowed:.3g} s"
                outcome = self.cut_off = CallOutcome("doubt", cause, error_type="TimeoutError")
            except Died:
                outcome = self.cut_off = CallOutcome("doubt", DIED, error_type="Died")
            annotations["error"] = outcome.error_type
        self._seconds = time.time() - began
        if not self.cut_off:
            self.keep(outcome)

    def _begin(self, end: float) -> bool:
        record, state, tries = self.record, self.record.state, self.record.tries
        record.tries += record.state != "suspended"
        record.state, record.code, record.wake_in = "started", "tool_error", 0
        record.started, record.until = record.started or time.time(), end + GRACE_SECONDS
        if record.request.arguments.text == "{}" and not record.request.large_arguments:
            record.read_from_context = ["input"]  # What else, should it not live to say?
        is_reworded = record.has_effects and len(record.signatures) > 1
        try:
            self._store.save(record, also=self._calls.index_signatures(record) * is_reworded)
        except VersionConflict:
            return False
        # From here on the call may have happened. A cancel either sees that, or is seen here.
        if record.has_effects and (self._calls.is_stopped(record) or time.time() >= end):
            self._change(lambda stored: stored.model_copy(update={"state": state, "tries": tries}))
            return False
        return True

    def keep(self, outcome: CallOutcome) -> None:
        request = self.record.request
        if request.kind == "tool" and outcome.kind != "refused":
            has_failed = outcome.kind in ("unsent", "doubt")
            is_last_try = self.record.tries >= TRIES or not request.traits.repeatable
            if (request.by_agent and is_last_try) or outcome.is_of_a_connection or not has_failed:
                self._breaker.note(failed=has_failed)
        self._change(partial(self._with, outcome))

    def _change(self, change: Callable[[CallRecord], CallRecord | None]) -> None:
        """Others may have taken the call over meanwhile, or given it up for lost."""
        stored: CallRecord | None = self.record
        while stored and stored.until == self.record.until:
            was_closed = stored.state != "started" and stored.has_effects
            if not (changed := change(stored)):
                return
            with contextlib.suppress(VersionConflict):
                self._store.save(changed, also=[self._calls.open(changed)] * was_closed)
                return
            stored = self._calls.get(self.record.request.id)

    def _with(self, outcome: CallOutcome, record: CallRecord) -> CallRecord | None:
        blobs, is_late = self._store.blobs, record.state != "started"
        if is_late and outcome.kind in ("doubt", "unsent") and not record.request.traits.read_only:
            return None
        record.seconds, record.confirmed_by = round(record.seconds + self._seconds, 3), None
        if outcome.read_from_context is not None:
            before = record.read_from_context if record.resume_with else []
            record.read_from_context = sorted({*before, *outcome.read_from_context})
        if outcome.kind in ("done", "suspended", "refused"):
            record.may_have_acted = False
        match outcome.kind:
            case "done":
                record.state, record.result = "done", blobs.save(outcome.value)
                record.partial, record.error = outcome.partial, None
            case "suspended":
                record.state, record.resume_with = "suspended", blobs.save(outcome.value)
                record.wake_in = outcome.wake_in
            case "unusable" if record.has_effects:
                record.fail(blobs, outcome.value)
                record.state, record.has_returned = "unknown", True
            case "unusable" | "refused":
                record.fail(blobs, outcome.value)
            case "unsent" | "doubt":
                is_waiting = not record.request.by_agent and outcome.is_of_a_connection
                record.tries -= is_waiting and self._breaker.is_open  # The breaker decides now.
                record.fail(blobs, outcome.value, may_retry=record.request.traits.repeatable)
                record.may_have_acted |= outcome.kind == "doubt" and record.has_effects
                record.ask_if_in_doubt()
        return record
