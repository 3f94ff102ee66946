"""A step with those that contain it: which work it is, and whether that is still wanted."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from emaos.engine.batch import Batch
from emaos.store.paths import ROOT, ancestors_of
from emaos.store.records import StepRecord
from emaos.store.run_store import RunStore


@dataclass
class Lineage:
    store: RunStore
    records: list[StepRecord]
    """The outermost first."""

    @classmethod
    def of(cls, store: RunStore, record: StepRecord) -> Self:
        paths = ancestors_of(record.path)
        found = store.steps(paths)
        return cls(store, [*(found[path] for path in paths), record])

    @classmethod
    def find(cls, store: RunStore, path: str) -> Self | None:
        paths = [*ancestors_of(path), path]
        found = store.steps(paths)
        return cls(store, [found[path] for path in paths]) if len(found) == len(paths) else None

    @property
    def step(self) -> StepRecord:
        return self.records[-1]

    @property
    def written(self) -> StepRecord:
        """The innermost of the steps that an author wrote."""
        directors = (r for r in self.records if r.kind == "agent" or r.pattern.is_planned)
        return next(directors, self.step)

    @cached_property
    def task(self) -> list[str]:
        """The way to the work, however a list is reordered or a model renames its steps."""
        return [name for name, _ in self._way]

    def has_item(self, task: list[str]) -> bool:
        """Whether that other task parts from this one at a list that still has its item."""
        for (own, items), other in zip(self._way, task, strict=False):
            if own != other:
                return other in items
        return False

    @cached_property
    def _way(self) -> list[tuple[str, list[str]]]:
        """Each written step's name, with those of all the items if it is one."""
        way = []
        for record in self.records[1 : self.records.index(self.written) + 1]:
            origin = record.origin
            assert origin
            is_item = origin.slot is not None and origin.batch
            items = Batch.load(self.store, origin.batch).schedule.item_keys if is_item else []
            way.append((items[int(origin.name)] if items else origin.name, items))
        return way

    @property
    def redone(self) -> list[StepRecord]:
        """Those whose work is being done again: a resumed run, and any that was rejected."""
        return [r for r in self.records if (r.epoch > 1 if r.path == ROOT else r.rejections)]

    @property
    def left_behind(self) -> list[StepRecord]:
        """Those from the first that its parent, since starting again, has not taken up."""
        for depth, (parent, child) in enumerate(pairwise(self.records), 1):
            assert child.origin
            # The same items, or the same conversation, are certain to have the same children.
            is_certain = parent.kind == "agent" or parent.pattern.has_items
            is_current = child.origin.epoch == parent.epoch
            if not (is_current or (is_certain and child.origin.first_epoch == parent.first_epoch)):
                return self.records[depth:]
        return []
