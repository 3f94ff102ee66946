"""The row on which a step waits for its children. Each that ends is counted on it, once."""

import time
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, Json

from emaos.store.blobs import Ref
from emaos.store.records import FORMAT, Epoch, FirstEpoch, Origin, Row, StepRecord, Stored
from emaos.store.run_store import RunStore
from emaos.store.table import Refused

_VOTES = "votes:"
_PAST_THE_END = 10**9


class BatchHead(Stored):
    """The part of the row that never changes."""

    owner: str
    epoch: Epoch
    first_epoch: FirstEpoch
    schedule: Annotated[Ref, Field(alias="lineup")]
    opened: float
    deadline: float | None = None


class BatchRow(BaseModel):
    sk: str
    head: Json[BatchHead]
    changed: float
    ended: list[str] = []
    """For a graph: the children that have ended, in that order."""
    slots: dict[int, int] = {}
    """For a list: the item that each slot works on. So the row stays small for any list."""
    fatal: set[str] = set()
    stopped: set[str] = set()
    votes: list[int]
    waiter: dict[str, str] | None = None
    """The task token of the execution that waits, and the ticket to send it."""

    @classmethod
    def of(cls, row: Row) -> Self:
        votes = [count for key, count in row.items() if key.startswith(_VOTES)]
        return cls.model_validate({**row, "votes": votes})


def batch_key(owner: StepRecord, name: str) -> str:
    return f"batch#{owner.path}#{owner.epoch}#{name}"


class BatchStore:
    def __init__(self, store: RunStore) -> None:
        self._table, self._pk = store.runs, store.pk

    def open(self, owner: StepRecord, name: str, schedule: Ref, slots: int | None) -> BatchRow:
        """Or find it, if it was opened before."""
        key, now = batch_key(owner, name), time.time()
        of_owner = owner.model_dump(include={"epoch", "first_epoch", "deadline"})
        head = BatchHead(owner=owner.path, schedule=schedule, opened=now, **of_owner)
        row: Row = {"format": FORMAT, "head": head.model_dump_json(), "changed": int(now)}
        if slots is None:
            row["ended"] = []
        else:
            row |= {"slots": {str(slot): slot for slot in range(slots)}, "next": slots}
        try:
            self._table.write(self._table.insert(self._pk, key, row))
        except Refused:
            return self.get(key)
        return BatchRow.of({**row, "sk": key})

    def get(self, key: str) -> BatchRow:
        row = self._table.get(self._pk, key)
        assert row, "a batch is written before anything that names it"
        return BatchRow.of(row)

    def all(self, owner: str | None) -> list[BatchRow]:
        """One step's, or the whole run's, oldest first."""
        rows = self._table.query(self._pk, "batch#" if owner is None else f"batch#{owner}#")
        return sorted(map(BatchRow.of, rows), key=lambda row: row.head.opened)

    def set_waiter(self, key: str, token: str, ticket: str) -> BatchRow:
        change, now = "SET #waiter = :waiter, #changed = :now", int(time.time())
        waiter = {"token": token, "ticket": ticket}
        return BatchRow.of(self._table.update(self._pk, key, change, waiter=waiter, now=now))

    def count(self, origin: Origin, *, is_fatal: bool, stops: bool, vote: str | None) -> BatchRow:
        """Note that this child has ended. Its slot, if it has one, gets the next item."""
        if origin.slot is None:
            change = "#ended = list_append(#ended, :names)"
            condition = "NOT contains(#ended, :name)"
        else:
            change = "#slots.#slot = #next, #next = #next + :one"
            change = "#slots.#slot = :end, #next = :end" if is_fatal else change
            condition = "#slots.#slot = :index"
        change = f"SET {change}, #changed = :now"
        if is_fatal or stops:
            change += f" ADD {'#fatal' if is_fatal else '#stopped'} :last"
        elif vote:
            change += " ADD #votes :one"
        names = {"slot": str(origin.slot), "votes": f"{_VOTES}{vote}"}
        name = origin.name
        values: dict[str, Any] = {"name": name, "names": [name], "last": {name}}
        values |= {"one": 1, "end": _PAST_THE_END, "now": int(time.time())}
        values["index"] = None if origin.slot is None else int(origin.name)
        try:
            row = self._table.update(self._pk, origin.batch, change, condition, names, **values)
        except Refused as counted_before:
            row = counted_before.row
        return BatchRow.of(row)
