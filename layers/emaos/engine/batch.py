"""The row on which a step waits for its children, and which says who is next."""

import time
from typing import Self

from pydantic import BaseModel

from emaos.engine.schedule import Schedule
from emaos.steps.vote import ballot
from emaos.store.blobs import Ref
from emaos.store.records import FORMAT, Origin, Result, StepRecord, child_path
from emaos.store.run_store import RunStore
from emaos.store.table import Refused, Row

PREFIX = "batch#"
_VOTES = "votes:"


class Head(BaseModel):
    """The part of the row that never changes."""

    owner: str
    epoch: int
    first_epoch: int
    schedule: Ref
    opened: float
    deadline: float | None = None


class Batch:
    """A graph's row lists who has ended. A list's row has a slot for each item in flight."""

    def __init__(self, store: RunStore, row: Row) -> None:
        self.store, self._row, self.key = store, row, str(row["sk"])
        self.head = Head.model_validate_json(row["head"])
        self.schedule = store.blobs.load_as(Schedule, self.head.schedule)

    @classmethod
    def open(cls, store: RunStore, owner: StepRecord, name: str, schedule: Schedule) -> Self:
        key = key_of(owner, name)
        head = Head(
            owner=owner.path,
            epoch=owner.epoch,
            first_epoch=owner.first_epoch,
            schedule=store.blobs.save(schedule),
            opened=time.time(),
            deadline=owner.deadline,
        )
        row: Row = {"format": FORMAT, "head": head.model_dump_json(), "changed": int(time.time())}
        if schedule.items is None:
            row["ended"] = []
        else:
            width = min(schedule.limit or 1, len(schedule.items))
            row |= {"slots": {str(slot): slot for slot in range(width)}, "next": width}
        try:
            store.runs.write(store.runs.insert(store.pk, key, row))
        except Refused:
            return cls.load(store, key)
        return cls(store, {**row, "sk": key})

    @classmethod
    def load(cls, store: RunStore, key: str) -> Self:
        row = store.runs.get(store.pk, key)
        assert row, "a batch is written before anything that names it"
        return cls(store, row)

    @classmethod
    def awaited(cls, store: RunStore, key: str, token: str, ticket: str) -> Self:
        waiter, change = (
            {"token": token, "ticket": ticket},
            "SET #waiter = :waiter, #changed = :now",
        )
        return cls(
            store, store.runs.update(store.pk, key, change, waiter=waiter, now=int(time.time()))
        )

    @classmethod
    def count(cls, store: RunStore, child: StepRecord) -> tuple[Self, list[str]]:
        """Note that the child has ended. Returns the batch, and who is to start in its place."""
        origin = child.origin
        assert origin
        is_fatal = child.status == "failed" and child.on_failure == "fail"
        if origin.slot is None:
            change = "SET #ended = list_append(#ended, :names), #changed = :now"
            condition = "NOT contains(#ended, :name)"
        else:
            change = "SET #slots.#slot = #next, #next = #next + :one, #changed = :now"
            condition = "#slots.#slot = :index"
            if is_fatal:  # Past the end of any list, so that no more items start.
                change = "SET #slots.#slot = :end, #next = :end, #changed = :now"
        vote = _ballot(store, child)
        if is_fatal or stops(store, child, child.result):
            change += f" ADD {'#fatal' if is_fatal else '#stopped'} :last"
        elif vote:
            change += " ADD #votes :one"
        try:
            row = store.runs.update(
                store.pk,
                origin.batch,
                change,
                condition,
                {"slot": str(origin.slot), "votes": f"{_VOTES}{vote}"},
                name=origin.name,
                names=[origin.name],
                last={origin.name},
                index=None if origin.slot is None else int(origin.name),
                one=1,
                end=10**9,
                now=int(time.time()),
            )
        except Refused as counted_before:
            row = counted_before.row
        batch = cls(store, row)
        return batch, batch._successors(origin)

    def _successors(self, origin: Origin) -> list[str]:
        if origin.slot is not None:
            return [name for name, slot in self._slots.items() if slot == origin.slot]
        ended = self.ended
        before = set(self.schedule.under_way(ended[: ended.index(origin.name)], self._last))
        return [name for name in self.under_way() if name not in before]

    def under_way(self) -> list[str]:
        if self.schedule.items is None:
            return self.schedule.under_way(self.ended, self._last)
        return list(self._slots)

    @property
    def _slots(self) -> dict[str, int]:
        count, slots = len(self.schedule.items or []), self._row.get("slots", {})
        busy = sorted((int(index), int(slot)) for slot, index in slots.items() if index < count)
        return {str(index): slot for index, slot in busy}

    @property
    def ended(self) -> list[str]:
        return list(self._row.get("ended", []))

    @property
    def fatal(self) -> set[str]:
        return set(self._row.get("fatal", ()))

    @property
    def _last(self) -> set[str]:
        return self.fatal | set(self._row.get("stopped", ()))

    @property
    def is_decided(self) -> bool:
        """Whether a vote's winner is certain, whatever the items that are left may say."""
        counts = sorted((n for key, n in self._row.items() if key.startswith(_VOTES)), reverse=True)
        first, second, *_ = [*counts, 0, 0]
        left = len(self.schedule.items or []) - sum(counts)
        return bool(first > second + left and sum(counts) >= (self.schedule.quorum or 0))

    @property
    def quiet_for(self) -> float:
        return time.time() - float(self._row["changed"])

    @property
    def waiter(self) -> Row | None:
        """The task token of the execution that waits, and the ticket to send it."""
        return self._row.get("waiter")

    def records(self, names: list[str], *known: StepRecord) -> dict[str, StepRecord]:
        """By path, those that exist of these children and of the siblings that they wait for."""
        records = {record.path: record for record in known}
        wanted = {*names, *(parent for name in names for parent in self.schedule.parents(name))}
        return records | self.store.steps(p for p in map(self.path, wanted) if p not in records)

    def path(self, name: str) -> str:
        return child_path(self.head.owner, name)

    def origin(self, name: str) -> Origin:
        head, slot = self.head, self._slots.get(name)
        return Origin(
            parent=head.owner,
            batch=self.key,
            name=name,
            epoch=head.epoch,
            first_epoch=head.first_epoch,
            slot=slot,
            votes=self.schedule.quorum is not None,
            stop=self.schedule.child(name).stop,
        )

    def holds(self, record: StepRecord | None) -> bool:
        return bool(record and record.origin and record.origin.batch == self.key)


def key_of(owner: StepRecord, name: str) -> str:
    return f"{PREFIX}{owner.path}#{owner.epoch}#{name}"


def stops(store: RunStore, child: StepRecord, result: Result | None) -> bool:
    stop = child.origin and child.origin.stop
    return bool(stop and result and stop.follows(result, store.blobs))


def _ballot(store: RunStore, child: StepRecord) -> str | None:
    has_voted = child.origin and child.origin.votes and child.status in ("complete", "partial")
    answer = store.blobs.load(child.result.output) if has_voted and child.result else None
    return None if answer is None else ballot(answer)[:16]
