"""Starts each step when its own dependencies have ended, and wakes whoever waits for it."""

import contextlib
from collections import deque

from botocore.exceptions import ClientError

from emaos.engine.admission import admit_together
from emaos.engine.batch import Batch
from emaos.engine.dispatch import restart
from emaos.engine.ticket import Route, Ticket
from emaos.store.records import StepRecord
from emaos.store.run_store import RunStore, VersionConflict

ADMITTED_TOGETHER = 4
"""With the most events that each can have held back, this many still fit one transaction."""
_DEAD_TOKEN = ("TaskTimedOut", "TaskDoesNotExist", "InvalidToken")


def start(batch: Batch, names: list[str]) -> None:
    """Start these children, and whatever follows those that end without running."""
    hand_on(batch.store, *_admit_all(batch, names))


def hand_on(store: RunStore, *records: StepRecord) -> None:
    """Follow up steps that have ended."""
    ended = deque(records)
    while ended:
        record = ended.popleft()
        if record.origin and record.status != "cancelled":
            batch, successors = Batch.count(store, record)
            ended += _admit_all(batch, successors, record)
            if not successors:
                wake_if_over(batch)
    store.announce()


def _admit_all(batch: Batch, names: list[str], *known: StepRecord) -> list[StepRecord]:
    """Returns the children that have already ended."""
    ended = []
    for first in range(0, len(names), ADMITTED_TOGETHER):
        while True:
            with contextlib.suppress(VersionConflict):
                ended += admit_together(batch, names[first : first + ADMITTED_TOGETHER], *known)
                break
        batch.store.announce()
    return ended


def wake_if_over(batch: Batch) -> None:
    if batch.row.waiter and not batch.under_way():
        wake(batch)


def wake(batch: Batch) -> None:
    if not batch.row.waiter:
        return
    store, ticket = batch.store, Ticket.model_validate_json(batch.row.waiter["ticket"])
    if batch.row.fatal and ticket.next == Route.ENDED:
        ticket.next = Route.FAILED
    if not answer_token(store, batch.row.waiter["token"], ticket):
        owner = store.step(batch.head.owner)
        is_stranded = owner and (owner.generation, owner.awaiting) == (ticket.generation, batch.key)
        if owner and is_stranded and not owner.is_over:
            with contextlib.suppress(VersionConflict):
                store.save(owner, events=[restart(store, owner)])


def answer_token(store: RunStore, token: str, ticket: Ticket) -> bool:
    """Whether the execution was still there to be answered."""
    client = store.deployment.client("stepfunctions")
    try:
        client.send_task_success(taskToken=token, output=ticket.model_dump_json())
    except ClientError as error:
        if error.response["Error"]["Code"] not in _DEAD_TOKEN:
            raise
        return False
    return True
