"""The one way to call a model: reserve the worst case, call, journal, settle."""

import random
import secrets
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import NoReturn, TypeVar

from emaos import providers
from emaos.base import xray
from emaos.base.encoding import clip, digest
from emaos.base.errors import Interrupted
from emaos.base.threads import in_background
from emaos.engine.job import StepJob
from emaos.engine.reconciling import PaidReply, close
from emaos.engine.yields import Pause
from emaos.providers.errors import ModelUnavailable, NotServed, Throttled, Unreachable
from emaos.providers.messages import ModelRequest, Reply
from emaos.providers.tokens import CALL_SECONDS, Prepared
from emaos.spec.models import Model, Tokens
from emaos.store import leases
from emaos.store.budget import AlreadyHeld, Hold, NoRoomYet, today
from emaos.store.events import ModelCalled, ModelEmbedded, ModelRefused
from emaos.store.run_store import VersionConflict

T = TypeVar("T")

FRESH_SECONDS = 60
"""An invocation older than this may not have room for a whole call, so it starts none."""
LONGEST_BACKOFF = 15
TRIES: dict[type, int] = {Unreachable: 3, ModelUnavailable: 6}
TRIES_IF_BILLED = 3


def ask(job: StepJob, key: str, model: Model, request: ModelRequest) -> Reply:
    """The reply to this step's call `key`. A call that is in the journal is not made again."""
    if paid := job.journal.read(key, PaidReply):
        return paid.reply
    job.check_time()
    if time.time() - job.invoked > FRESH_SECONDS:
        raise Pause(0)
    prepared = providers.prepare(model, request)
    hold = _reserve(job, key, model, prepared.input_at_most, request.max_tokens)
    return _call(job, hold, model, request, prepared)


def embed(
    job: StepJob, key: str, model: Model, at_most: int, send: Callable[[], tuple[T, int]]
) -> T:
    """`send` returns the vectors, and the tokens that they took. The caller keeps what it needs."""
    job.check_time()
    hold = _reserve(job, key, model, at_most, 0)
    try:
        vectors, used = send()
    except Exception as error:
        _failed(job, hold, model, error)
    usd = model.price.of(tokens := Tokens(input=used))
    embedded = ModelEmbedded(job.record.path, model=model.id, tokens=tokens, usd=str(usd))
    job.store.save(events=[embedded])
    job.ledger.settle(hold, tokens, usd)
    return vectors


def _reserve(job: StepJob, key: str, model: Model, input: int, output: int) -> Hold:
    record, usd = job.record, model.price.at_worst(input, output)
    caps = [cap for cap in job.caps if cap.usd is not None or cap.tokens is not None]
    caps += [today(job.run.daily_usd)] if usd else []
    hold = Hold(
        id=digest(job.run.id, record.path, record.journal_id, key)[:16],
        nonce=secrets.token_hex(6),
        usd=usd,
        input=input,
        output=output,
        scopes=[cap.scope for cap in caps],
        path=record.path,
        journal_id=record.journal_id,
        key=key,
        generation=record.generation,
        resumes=job.run.resumes,
        expires=int(time.time() + CALL_SECONDS + FRESH_SECONDS),
    )
    job.claim()
    try:
        job.ledger.reserve(hold, caps, model.concurrency)
    except AlreadyHeld as earlier:
        is_closed = close(job.store, earlier.hold, or_lose=not _may_yet_reply(job, earlier.hold))
        raise Pause(0 if is_closed else 1) from earlier
    except NoRoomYet as full:
        raise Pause(min(1 + job.ticket.waits // 5, 5)) from full
    return hold


def _may_yet_reply(job: StepJob, hold: Hold) -> bool:
    """After a cancel and a quick resume, the call that was in flight is worth waiting for."""
    made = hold.expires - CALL_SECONDS - FRESH_SECONDS
    holder = {"generation": hold.generation, "alive_until": made + leases.LEASE_SECONDS}
    was_cancelled = hold.resumes < job.run.resumes
    return was_cancelled and not leases.expired(job.store, [job.record.model_copy(update=holder)])


def _call(
    job: StepJob, hold: Hold, model: Model, request: ModelRequest, prepared: Prepared
) -> Reply:
    started = time.time()
    is_own_work = job.record.kind == "agent" and job.record.stage == "produce"
    agent = job.agent_name if is_own_work else "critic"
    xray.name_agent(agent)
    call = in_background(lambda: _traced(model, prepared))
    job.store.announce()
    prompt = job.blobs.save(request.news())
    wait([call], timeout=max(0, min(job.seconds_left, CALL_SECONDS)))
    if not call.done():
        _failed(job, hold, model, TimeoutError("no reply came in time"))
    if error := call.exception():
        _failed(job, hold, model, error)
    reply = call.result()
    usd = model.price.of(reply.tokens)
    entry = job.blobs.save(PaidReply(nonce=hold.nonce, usd=usd, reply=reply))
    called = ModelCalled(
        job.record.path,
        call=hold.key,
        attempt=job.record.attempts,
        agent=agent,
        model=model.id,
        prompt=prompt,
        reply=entry,
        tokens=reply.tokens,
        usd=str(usd),
        seconds=round(time.time() - started, 3),
    )
    try:
        job.journal.write(hold.key, entry, [called])
    except VersionConflict as beaten:
        # A twin's reply is in the journal. That one counts, and both cost.
        job.store.save(events=[called])
        job.ledger.settle(hold, reply.tokens, usd)
        raise Pause(0) from beaten
    job.ledger.settle(hold, reply.tokens, usd)
    job.ticket.errors = job.ticket.waits = 0
    job.note_cost(usd, reply.tokens)
    return reply


def _traced(model: Model, prepared: Prepared) -> Reply:
    with xray.span(f"chat {model.id}", model=model.id) as annotations:
        reply = prepared.send()
        annotations.update(input_tokens=reply.tokens.input, output_tokens=reply.tokens.output)
    return reply


def _failed(job: StepJob, hold: Hold, model: Model, error: BaseException) -> NoReturn:
    """The only retry layer: the machine waits, and then the step is entered again."""
    message, ticket = f"{model.id}: {clip(str(error), 1000)}", job.ticket
    if isinstance(error, Throttled):
        job.ledger.narrow()
    if isinstance(error, NotServed):
        job.ledger.release(hold)
        job.store.save(events=[ModelRefused(hold.path, reason=message)])
    else:
        close(job.store, hold, or_lose=True, why=message)
    job.check_time()
    if isinstance(error, Throttled):
        raise Pause(_backoff(ticket.waits)) from error
    tries = TRIES.get(type(error), 1) if isinstance(error, NotServed) else TRIES_IF_BILLED
    if ticket.errors + 1 < tries:
        raise Pause(_backoff(ticket.errors), after_error=True) from error
    raise Interrupted("model_error", message) from error


def _backoff(times: int) -> float:
    return random.uniform(0.5, 1) * min(1 << min(times, 10), LONGEST_BACKOFF)
