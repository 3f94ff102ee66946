"""Starting a run: afresh, from where another stood, or again where it stopped."""

import secrets
import time
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from emaos.base.encoding import digest
from emaos.base.errors import Conflict, NotFound, StepFailure, UserError
from emaos.base.threads import in_parallel
from emaos.base.xray import new_trace
from emaos.documents.files import files_in
from emaos.engine import stopping
from emaos.engine.admission import renewed
from emaos.engine.assignment import Assignment
from emaos.engine.dispatch import start_of, start_watchdog
from emaos.engine.tool_calls.migration import index_calls
from emaos.service import mending
from emaos.service.forking import Fork
from emaos.service.inputs import check_size
from emaos.spec.definition import Definition
from emaos.spec.format import RunBudget, Step
from emaos.store.budget import Ledger
from emaos.store.call_store import CallStore
from emaos.store.events import RunResumed, RunStarted
from emaos.store.paths import ROOT
from emaos.store.records import RunRecord
from emaos.store.run_store import RunStore, VersionConflict


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def checked_input(definition: Definition, given: Any) -> Any:
    check_size(given, "input")
    try:
        return definition.checked_input(definition.root, given)
    except StepFailure as invalid:
        fix = "give the values and files that the workflow's 'input' schema asks for"
        raise UserError(invalid.message, fix=fix, place=definition.input_place) from invalid


def start(
    store: RunStore,
    definition: Definition,
    value: Any,
    caller: str | None,
    fork: Fork | None = None,
) -> None:
    """`value` is what `checked_input` gave."""
    request = digest(definition.root, value, fork and [fork.source.run_id, fork.from_step])
    if not (run := store.find_run()):
        reservation = digest(request, fork and fork.digest)
        if fork:
            fork.lend_to(store, reservation)
        run = _new_run(store, definition, value, request, caller)
        if fork:
            source = fork.source.run()
            run.forked_from, run.oldest_blob = source.id, min(run.oldest_blob, source.oldest_blob)
            run.family = fork.family
        try:
            _begin(store, run, definition, reservation)
        except VersionConflict as beaten:
            if not (run := store.find_run()):
                cause = f"the id '{store.run_id}' is taken by a fork"
                raise Conflict(cause, fix="choose another id") from beaten
    if run.request != request:
        cause = f"run '{run.id}' already exists, with another workflow or input"
        raise Conflict(cause, fix="choose another id")


def _new_run(
    store: RunStore, definition: Definition, value: Any, request: str, caller: str | None
) -> RunRecord:
    now, budget = time.time(), definition.workflows[definition.root].budget
    return RunRecord(
        tenant=store.tenant,
        id=store.run_id,
        workflow=definition.root,
        definition=store.blobs.save(definition, inline_bytes=0),
        input=store.blobs.save(value, inline_bytes=1000),
        request=request,
        budget=budget,
        daily_usd=definition.daily_usd,
        uses_memory=definition.uses_memory,
        has_call_index=True,
        caller=caller,
        created=now,
        oldest_blob=min([now, *_upload_times(store, value)]),
        deadline=now + 60 * budget.minutes,
        watchdog=start_watchdog(store),
        trace=new_trace(),
    )


def _upload_times(store: RunStore, value: Any) -> list[float]:
    try:
        files = {file.sha256: file.name for file in files_in(value)}
    except ValidationError as invalid:
        cause = "a file's reference is malformed"
        raise UserError(cause, fix="upload it", place="input") from invalid
    times = dict(zip(files, in_parallel(store.blobs.written, files), strict=True))
    for name in (files[sha256] for sha256, written in times.items() if written is None):
        raise NotFound(f"there is no file '{name}'", fix="upload it first", place="input")
    return [written for written in times.values() if written]


def _begin(store: RunStore, run: RunRecord, definition: Definition, reservation: str) -> None:
    step = Step(workflow=definition.root)
    assignment = Assignment(workflow=definition.root, input=run.input, step=step)
    root = renewed(None, ROOT, assignment, store.blobs.save(assignment))
    started = RunStarted(
        workflow=run.workflow,
        caller=run.caller,
        budget=run.budget,
        forked_from=run.forked_from,
        definition=run.definition,
        input=run.input,
        start=start_of(store, root, assignment),
    )
    store.save(run, root, events=[started], also=[store.reserve_id(reservation)])
    store.announce()


def resume(
    store: RunStore,
    by: str | None,
    budget: dict[str, Any],
    daily_usd: Decimal | None,
    *,
    is_mended: bool = False,
) -> None:
    """A run that is going or waiting is left as it is, and so is a complete one unless mended."""

    def reopen(run: RunRecord) -> None:
        if not run.is_over or (run.status == "complete" and not is_mended):
            if budget and not run.is_over:
                raise Conflict(f"run '{run.id}' is {run.status}", fix="cancel it, then resume it")
            return
        try:
            run.budget = RunBudget.model_validate({**run.budget.model_dump(), **budget})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise UserError(error["msg"], place=f"budget.{error['loc'][0]}") from invalid
        CallStore(store).stop(run.resumes)
        stopping.cancel_what_is_left(store)
        index_calls(store, run)
        if not is_mended:
            mending.ask_again(store)
        old = store.step(ROOT)
        assert old
        assignment = store.blobs.load_as(Assignment, old.assignment)
        root = renewed(old, ROOT, assignment, old.assignment)
        run.status, run.resumes = "running", run.resumes + 1
        run.result = run.finished = run.waiting_since = None
        run.deadline, run.watchdog = time.time() + 60 * run.budget.minutes, start_watchdog(store)
        run.daily_usd = run.daily_usd if daily_usd is None else daily_usd
        resumed = RunResumed(by=by, budget=run.budget, start=start_of(store, root, assignment))
        store.save(run, root, events=[resumed])
        Ledger(store).go_on()

    store.change_run(reopen)
    store.announce()
