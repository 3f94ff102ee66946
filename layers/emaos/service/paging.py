"""A run's steps from a given one on, in the order of `current_steps`, read as they are needed."""

from collections.abc import Iterator
from threading import Lock

from cachetools import LRUCache, cached

from emaos.base.encoding import clip
from emaos.base.errors import NotFound
from emaos.engine.batch import Batch
from emaos.service.views import (
    Listed,
    StepView,
    current_steps,
    id_of,
    is_current,
    is_of_present,
    lined_up,
)
from emaos.spec.definition import Definition
from emaos.store.paths import ROOT, contains
from emaos.store.records import RunRecord, StepRecord
from emaos.store.run_store import RunStore

SMALL_PAGES = 2


class Pager:
    def __init__(self, store: RunStore, run: RunRecord, read_ahead: int) -> None:
        self._store, self._run, self._read_ahead = store, run, read_ahead
        self._delegates: dict[str, bool] = {}

    def steps(self, after: str | None = None) -> Iterator[Listed]:
        # One read of all of a small run is quicker than one for each pattern.
        if self._store.has_more_steps_than(SMALL_PAGES * self._read_ahead):
            return self._inside(self._store.step(ROOT), after)
        entries = current_steps(self._store)
        if after and not any(id_of(entry) == after for entry in entries):
            raise self._gone(after)
        return entries

    def _gone(self, path: str) -> NotFound:
        cause = f"run '{self._run.id}' has no step '{clip(path, 100)}'"
        fix = "it was replaced by a retry; read from the first page"
        return NotFound(cause, fix=fix, place="after")

    def _inside(self, parent: Listed | None, after: str | None = None) -> Iterator[Listed]:
        children = self._children(parent, after) if isinstance(parent, StepRecord) else iter(())
        if after:
            if not (holder := next(children, None)):
                raise self._gone(after)
            yield from self._inside(holder, None if id_of(holder) == after else after)
        for child in children:
            yield child
            yield from self._inside(child)

    def _children(self, parent: StepRecord, start: str | None) -> Iterator[Listed]:
        """From the one that is, or holds, the step `start`."""
        if not self._may_have_children(parent):
            return
        store = self._store
        every = Batch.all(store, parent.path)
        batches = [batch for batch in every if is_of_present(batch.head, parent)]
        listed = lined_up(parent, batches)
        # Children that no present batch lists come last: those lent, or from before a resume.
        if self._run.forked_from and parent.origin and all(b.head.epoch > 1 for b in every):
            others = _lent_children(store, self._run, parent)
        else:
            earlier = (batch for batch in batches if batch.head.epoch != parent.epoch)
            known = {batch.path(name) for batch in earlier for name in batch.schedule.names}
            others = _in_order(list(store.steps(known - listed.keys()).values()), parent)
        paths = list(dict.fromkeys([*listed, *others]))
        holders = (n for n, path in enumerate(paths) if not start or contains(path, start))
        first = next(holders, len(paths))
        for index in range(first, len(paths), self._read_ahead):
            records = store.steps(wanted := paths[index : index + self._read_ahead])
            for path in wanted:
                if path in records and is_current(records[path], parent):
                    yield records[path]
                elif path in listed:
                    yield StepView(id=path, status="pending", kind=listed[path].step.kind)

    def _may_have_children(self, record: StepRecord) -> bool:
        if record.kind != "agent":
            return record.kind not in ("tool", "approval")
        run_id = record.result.run_id if record.result else self._run.id
        if run_id not in self._delegates:
            self._delegates[run_id] = self._has_delegates(run_id)
        return self._delegates[run_id]

    def _has_delegates(self, run_id: str) -> bool:
        store = RunStore(self._store.deployment, self._store.tenant, run_id)
        if not (run := self._run if run_id == self._run.id else store.find_run()):
            return True  # It lent this step, and has expired since.
        workflows = store.blobs.load_as(Definition, run.definition).workflows.values()
        return any(agent.delegates for each in workflows for agent in each.agents.values())


def _in_order(records: list[StepRecord], parent: StepRecord) -> list[str]:
    children = (record for record in records if is_current(record, parent))
    return [child.path for child in sorted(children, key=lambda c: (c.started or 0, c.path))]


@cached(
    LRUCache(200_000, lambda paths: len(paths) + 1),
    key=lambda store, run, parent: (store.pk, run.created, parent.path, parent.version),
    lock=Lock(),
)
def _lent_children(store: RunStore, run: RunRecord, parent: StepRecord) -> list[str]:
    """No batch lists what a fork borrowed whole, so its order takes a read of all of it."""
    return _in_order([r for mark in "/:" for r in store.all_steps(parent.path + mark)], parent)
