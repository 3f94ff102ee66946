"""A step's children that were started together: which have ended, and who is next."""

from functools import cached_property
from typing import Self

from emaos.engine.schedule import Schedule
from emaos.engine.vote import ballot
from emaos.store.batches import BatchRow, BatchStore
from emaos.store.paths import child_path
from emaos.store.records import ACCEPTED, Origin, Result, StepRecord
from emaos.store.run_store import RunStore


class Batch:
    def __init__(self, store: RunStore, row: BatchRow) -> None:
        self.store, self.row, self.key, self.head = store, row, row.sk, row.head

    @cached_property
    def schedule(self) -> Schedule:
        return self.store.blobs.load_as(Schedule, self.head.schedule)

    @classmethod
    def open(cls, store: RunStore, owner: StepRecord, name: str, schedule: Schedule) -> Self:
        slots = None if schedule.items is None else min(schedule.limit or 1, len(schedule.items))
        return cls(store, BatchStore(store).open(owner, name, store.blobs.save(schedule), slots))

    @classmethod
    def load(cls, store: RunStore, key: str) -> Self:
        return cls(store, BatchStore(store).get(key))

    @classmethod
    def all(cls, store: RunStore, owner: str | None = None) -> list[Self]:
        return [cls(store, row) for row in BatchStore(store).all(owner)]

    @classmethod
    def count(cls, store: RunStore, child: StepRecord) -> tuple[Self, list[str]]:
        """Note that the child has ended. Returns the batch, and who is to start in its place."""
        assert child.origin
        is_fatal, vote = (
            child.status == "failed" and child.on_failure == "fail",
            _ballot(store, child),
        )
        is_last = stops(store, child, child.result)
        row = BatchStore(store).count(child.origin, is_fatal=is_fatal, stops=is_last, vote=vote)
        batch = cls(store, row)
        return batch, batch._successors(child.origin)

    def _successors(self, origin: Origin) -> list[str]:
        if origin.slot is not None:
            return [name for name, slot in self._slots.items() if slot == origin.slot]
        ended = self.row.ended
        before = set(self.schedule.under_way(ended[: ended.index(origin.name)], self._last))
        return [name for name in self.under_way() if name not in before]

    def under_way(self) -> list[str]:
        if self.schedule.items is None:
            return self.schedule.under_way(self.row.ended, self._last)
        return list(self._slots)

    @cached_property
    def _slots(self) -> dict[str, int]:
        """By name, the slot of each item that is under way."""
        count = len(self.schedule.items or [])
        busy = sorted((index, slot) for slot, index in self.row.slots.items() if index < count)
        return {str(index): slot for index, slot in busy}

    @property
    def _last(self) -> set[str]:
        return self.row.fatal | self.row.stopped

    @property
    def is_decided(self) -> bool:
        """Whether a vote's winner is certain, whatever the items that are left may say."""
        counts = sorted(self.row.votes, reverse=True)
        first, second, *_ = [*counts, 0, 0]
        left = len(self.schedule.items or []) - sum(counts)
        return bool(first > second + left and sum(counts) >= (self.schedule.quorum or 0))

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


def stops(store: RunStore, child: StepRecord, result: Result | None) -> bool:
    stop = child.origin and child.origin.stop
    return bool(stop and result and stop.follows(result, store.blobs))


def _ballot(store: RunStore, child: StepRecord) -> str | None:
    has_voted = child.origin and child.origin.votes and child.status in ACCEPTED
    answer = store.blobs.load(child.result.output) if has_voted and child.result else None
    return None if answer is None else ballot(answer)[:16]
