"""The frame around every role's work: load and fence the step, then route its machine."""

import contextlib
import logging
import math
import time
from collections.abc import Callable

from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from emaos.base.deployment import Deployment
from emaos.base.errors import Interrupted, NotFound, StepFailure
from emaos.documents.files import tenant_blobs
from emaos.engine import lifecycle, speculation, waiting
from emaos.engine.dispatch import first_role, restart
from emaos.engine.job import StepJob
from emaos.engine.stopping import cancel_step
from emaos.engine.ticket import Route, Ticket
from emaos.engine.tool_calls.settlement import settle
from emaos.engine.yields import AskMemory, AskPerson, AwaitChildren, Pause, RunTools, Yield
from emaos.store.call_store import CallStore
from emaos.store.leases import Lease
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore, VersionConflict

MAX_HOPS = 1000
"""Each hop adds about 15 events to an execution's history, which fails at 25,000."""

_ROLES = (Route.EXECUTE, Route.PLAN, Route.PREPARE, Route.CRITICISE)

Work = Callable[[StepJob], Route]
"""Does a role's part, and returns the machine's next route."""


def invoke(deployment: Deployment, ticket: Ticket, work: Work) -> Ticket:
    """A fault that comes again with fresh records would always come, so it fails the step."""
    try:
        return _invoke(deployment, ticket, work)
    except Exception as fault:
        if _may_pass(fault):
            raise
        logging.getLogger("emaos").exception("a fault in step '%s'", ticket.path)
        cause = Interrupted("internal_error", f"{type(fault).__name__}: {fault}")
    if ticket.has_faulted:
        return _invoke(deployment, ticket, lambda job: lifecycle.fail(job, cause))
    return invoke(deployment, ticket.model_copy(update={"has_faulted": True}), work)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return error.response["Error"]["Code"] != "ValidationException"
    return isinstance(error, BotoCoreError | HTTPError | MemoryError | OSError)


def _invoke(deployment: Deployment, ticket: Ticket, work: Work) -> Ticket:
    store = RunStore(deployment, ticket.tenant, ticket.run_id)
    tenant_blobs.set(store.blobs)
    found = store.run_and_step(ticket.path)
    if found and ticket.made:
        settle(store, found[0], ticket.made)
        _withdraw_question(store, found[1])
    if not found or found[1].generation != ticket.generation:
        return ticket.model_copy(update={"next": Route.DONE})
    job = StepJob(store, ticket.model_copy(update={"hops": ticket.hops + 1, "made": []}), *found)
    alive_until = max(ticket.alive_until, job.record.alive_until)
    lease = Lease(store, ticket.path, ticket.generation, alive_until)
    try:
        with lease.kept():
            job.ticket.next = _route(job, work)
    except VersionConflict:
        job.ticket.next = Route.DONE
    store.announce()
    lease.until = max(lease.until, job.record.alive_until)
    if job.ticket.next == Route.WAIT and job.record.status != "waiting":
        lease.renew(job.ticket.seconds)
    job.ticket.alive_until = lease.until
    return job.ticket


def _withdraw_question(store: RunStore, record: StepRecord) -> None:
    """A result that comes after its call was given up for lost answers the question itself."""
    if not record.question or record.question.kind != "outcome_unknown":
        return
    call = CallStore(store).get(record.question.key.split(":")[1])
    if call and call.state != "unknown":
        record.status, record.question = "running", None
        with contextlib.suppress(VersionConflict):
            waiting.wake_run(store, run := store.run())
            store.save(run, record, events=[restart(store, record)])
            store.announce()


def _route(job: StepJob, work: Work) -> Route:
    record, ticket = job.record, job.ticket
    if record.is_over:  # The invocation that ended it may have died before it handed on.
        lifecycle.follow_up(job)
        return Route.DONE
    if job.run.is_over:
        cancel_step(job.store, record)
        return Route.DONE
    if ticket.hops > MAX_HOPS and record.is_leaf:
        job.save(restart(job.store, record))
        return Route.DONE
    if record.is_parked:
        return Route.DONE
    speculation.confirm_if_due(job)
    job.begin()
    try:
        if record.status == "waiting" or record.is_leaf or record.stage == "criticise":
            _check_time(job)
        role = first_role(record, job.assignment)
        if ticket.next in _ROLES and ticket.next != role:
            return role  # A repeat of an invocation that had already saved its work.
        try:
            route = work(job)
        except Yield as yielded:
            return _take(job, yielded)
        ticket.waits = ticket.errors = 0
        return route
    except StepFailure as failure:
        return lifecycle.fail(job, failure)
    except NotFound as lost:
        return lifecycle.fail(job, StepFailure("invalid_input", lost.cause))


def _check_time(job: StepJob) -> None:
    try:
        job.check_time()
    except StepFailure:
        if job.record.status == "waiting":
            job.store.change_run(lambda run: _wake(job, run))
        raise


def _wake(job: StepJob, run: RunRecord) -> None:
    if not run.is_over:
        waiting.wake_run(job.store, run)
        job.store.save(run)


def _take(job: StepJob, yielded: Yield) -> Route:
    ticket = job.ticket
    ticket.then, ticket.seconds, ticket.calls = ticket.next, 0, []
    if isinstance(yielded, AskPerson):
        lifecycle.ask(job, yielded.question)
        if job.record.deadline is None:
            return Route.DONE
        ticket.seconds = max(1, math.ceil(job.record.deadline - time.time()))
        return Route.WAIT
    job.claim()
    if isinstance(yielded, AwaitChildren):
        ticket.batch = job.record.awaiting
        return Route.CHILDREN
    if isinstance(yielded, AskMemory):
        ticket.calls = yielded.questions
        return Route.RECALL
    if isinstance(yielded, RunTools):
        ticket.calls, ticket.deadline = yielded.calls, time.time() + job.seconds_left
        ticket.seconds = _within_time(job, yielded.after_seconds)
        return Route.WAIT if ticket.seconds else Route.TOOLS
    assert isinstance(yielded, Pause)
    if job.record.speculation and yielded.seconds:  # Make way for work that is wanted.
        speculation.park(job, None)
        return Route.DONE
    ticket.waits += 1
    ticket.errors += yielded.after_error
    ticket.seconds = _within_time(job, yielded.seconds)
    return Route.WAIT if ticket.seconds else ticket.then


def _within_time(job: StepJob, seconds: float) -> int:
    return max(0, math.ceil(min(seconds, job.seconds_left)))
