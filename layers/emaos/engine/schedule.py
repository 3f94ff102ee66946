"""The children that a step starts together: a graph of them, or one for each item of a list."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from emaos.base.encoding import digest
from emaos.engine.assignment import Handoff, Overrides, StepContext
from emaos.spec.dependencies import needs
from emaos.spec.format import Step
from emaos.store.records import Stop, Stored


class Child(Stored):
    model_config = ConfigDict(defer_build=True)  # Until the patterns have been added.

    name: str
    step: Step
    overrides: Annotated[Overrides, Field(alias="cast")] = Overrides()
    handoffs: list[Handoff] | None = None
    """Replaces the handoffs that the child would inherit."""
    stop: Stop | None = None

    @cached_property
    def needs(self) -> list[str]:
        return needs(self.step)


class Schedule(Stored):
    model_config = ConfigDict(defer_build=True)

    context: Annotated[StepContext, Field(alias="setting")]
    children: list[Child]
    items: list[Any] | None = None
    """With these, the one child stands for each of them."""
    has_draft_per_item: bool | None = None
    """The context's draft is a list of what these same items gave before."""
    limit: int | None = None
    quorum: int | None = None
    """Makes the items a vote, which stops once this many have voted and its winner is certain."""
    kept_keys: dict[int, str] = {}
    """By position, the keys that `keep_keys_of` has fixed."""

    @cached_property
    def by_name(self) -> dict[str, Child]:
        return {child.name: child for child in self.children}

    @property
    def names(self) -> list[str]:
        return list(self.by_name if self.items is None else map(str, range(len(self.items))))

    @cached_property
    def item_keys(self) -> list[str]:
        """A name for each item that stays the same when the list around it changes."""
        seen: Counter[str] = Counter()
        keys, taken = [], set(self.kept_keys.values())
        for position, value in enumerate(map(digest, self.items or [])):
            while not (key := self.kept_keys.get(position)):
                seen[value] += 1
                if (key := f"{value}#{seen[value]}") not in taken:
                    break
            keys.append(key)
        return keys

    def keep_keys_of(self, earlier: Iterable["Schedule"]) -> None:
        """Equal items are told apart by number. One that has not moved keeps its number, since
        its step is kept too, with the side effects that were made under that number.
        """
        values = list(map(digest, self.items or []))
        placed: dict[int, str] = {}
        taken: set[str] = set()
        for schedule in earlier:
            for position, (value, key) in enumerate(zip(values, schedule.item_keys, strict=False)):
                if key.startswith(value) and key not in taken and position not in placed:
                    placed[position] = key
                    taken.add(key)
        copies = Counter(values)  # A single item that is number 1 needs no note.
        self.kept_keys = {
            n: key for n, key in placed.items() if copies[values[n]] > 1 or not key.endswith("#1")
        }

    def child(self, name: str) -> Child:
        return self.by_name[name] if self.items is None else self.children[0]

    def parents(self, name: str) -> list[str]:
        """The siblings that this child waits for."""
        if self.items is not None:
            return []
        return [need for need in self.by_name[name].needs if need in self.by_name]

    @cached_property
    def dependants(self) -> dict[str, list[str]]:
        dependants = defaultdict(list)
        for name in self.by_name:
            for parent in self.parents(name):
                dependants[parent].append(name)
        return dependants

    @cached_property
    def _rank(self) -> dict[str, tuple[int, int, int, str]]:
        """Higher priority first, then the longer path that is still to come, then as written."""

        ahead: dict[str, int] = {}
        graph = {name: self.dependants[name] for name in self.by_name}
        for name in TopologicalSorter(graph).static_order():
            ahead[name] = 1 + max((ahead[after] for after in graph[name]), default=0)
        return {
            child.name: (-child.step.priority, -ahead[child.name], index, child.name)
            for index, child in enumerate(self.children)
        }

    def under_way(self, ended: Sequence[str], last: Collection[str]) -> list[str]:
        """The children that should be running once these have ended, in this order.

        None starts after one of `last` has ended. It is a pure function of the batch's row, so
        everyone who reads that row agrees.
        """
        waiting = {name: len(self.parents(name)) for name in self.by_name}
        ready = sorted(self._rank[name] for name, count in waiting.items() if not count)
        running: dict[str, None] = {}
        halted = False
        for name in (None, *ended):
            if name is not None:
                running.pop(name, None)
                halted = halted or name in last
                for after in self.dependants[name]:
                    waiting[after] -= 1
                    if not waiting[after]:
                        heapq.heappush(ready, self._rank[after])
            while ready and not halted and len(running) < (self.limit or len(waiting)):
                running[heapq.heappop(ready)[-1]] = None
        return list(running)
