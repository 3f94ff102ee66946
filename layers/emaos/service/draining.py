"""Waiting until nothing works for a stopped run any more."""

import time
from collections.abc import Callable, Iterator

from emaos.audit.log import SEAL_SECONDS
from emaos.base.deployment import Deployment
from emaos.base.encoding import iso
from emaos.store import leases
from emaos.store.call_store import CallStore
from emaos.store.records import StepRecord
from emaos.store.run_store import RunStore

TELL_AFTER_SECONDS = 2


def drain(store: RunStore, on_wait: Callable[[str], object]) -> None:
    """`on_wait` is told the run's id, if this takes a while."""
    steps = [record for record in store.all_steps() if _was_cut_off(record)]
    began, is_told = time.time(), False
    while (steps := list(_at_work(store, steps))) or _has_calls(store) or _awaits_seal(store):
        if not is_told and time.time() > began + TELL_AFTER_SECONDS:
            on_wait(store.run_id)
            is_told = True
        time.sleep(min(0.1 + (time.time() - began) / 10, 2))


def _was_cut_off(record: StepRecord) -> bool:
    """Whether a worker may have outlived its part in the step."""
    return record.status == "cancelled" or not record.is_over or record.generation > 1


def _at_work(store: RunStore, records: list[StepRecord]) -> Iterator[StepRecord]:
    """A lease outlasts its worker, so it counts only where no execution is known to have ended."""
    for record in leases.held(store, records):
        if record.generation > 1 or _may_be_invoking(store.deployment, record.execution):
            yield record


def _may_be_invoking(deployment: Deployment, execution: str | None) -> bool:
    if not execution:
        return False
    client = deployment.client("stepfunctions")
    arn = deployment.resources.machine_prefix.replace(":stateMachine:", ":execution:") + execution
    try:  # One that was stopped, or that failed, may have left its function running.
        return bool(client.describe_execution(executionArn=arn)["status"] != "SUCCEEDED")
    except client.exceptions.ExecutionDoesNotExist:
        return False


def _has_calls(store: RunStore) -> bool:
    return any(call.state == "started" and not call.is_lost for call in CallStore(store).all())


def _awaits_seal(store: RunStore) -> bool:
    run = store.find_run()
    if not (run and run.finished and time.time() < run.finished + SEAL_SECONDS):
        return False
    return not any(seal.line["time"] >= iso(run.finished) for seal in store.seals())
