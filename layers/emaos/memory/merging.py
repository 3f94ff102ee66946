"""Adding entries to a collection, where they may repeat or replace those that it has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from emaos.memory import facts
from emaos.store.memories import BATCH, Collection, EmbeddedEntry, Entry


def add(
    collection: Collection, entries: Sequence[Entry], replacing: Mapping[str, str] = {}
) -> list[Entry]:
    """Returns each as it is now stored. `replacing` maps an id to the one that it supersedes."""
    stored = list(entries)

    def merge(first: int, rows: dict[str, EmbeddedEntry]) -> None:
        for position, entry in enumerate(entries[first : first + BATCH], first):
            if (target := replacing.get(entry.id, entry.id)) != entry.id and target in rows:
                entry = facts.superseding(rows.pop(target).entry, entry)
            if entry.kind == "semantic":
                apart, held = facts.beside(entry), rows.get(entry.id)
                is_apart = held and facts.can_both_hold(held.entry, entry)
                entry = apart if is_apart or apart.id in rows else entry
            old = rows.get(entry.id)
            stored[position] = entry = facts.combined(old.entry, entry) if old else entry
            is_same = old and old.entry.subject == entry.subject
            rows[entry.id] = replace(old, entry=entry) if old and is_same else EmbeddedEntry(entry)

    for first in range(0, len(entries), BATCH):
        batch = entries[first : first + BATCH]
        ids = [entry.id for entry in batch]
        apart = [facts.beside(entry).id for entry in batch if entry.kind == "semantic"]
        replaced = [replacing[id] for id in ids if id in replacing]
        collection.change([*ids, *apart, *replaced], partial(merge, first))
    return stored
