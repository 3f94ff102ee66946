"""Stored entries: a tenant's lasting ones, or one run's working memory.

Each write also appends to the collection's log, under the next number. So writers take turns, and
an index learns what has changed by reading the log's end.
"""

import json
import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from emaos.base.deployment import Deployment
from emaos.base.errors import UserError
from emaos.memory import facts
from emaos.memory.entries import Entry
from emaos.store.records import FORMAT
from emaos.store.table import Refused, Row, Table, Write

BATCH = 45
"""With what they replace, this many entries fit in one transaction."""
_ENTRY, _CHANGE = "entry#", "change#"


@dataclass
class EmbeddedEntry:
    entry: Entry
    model: str = ""
    """The model that made the vector. Vectors are made when a search first needs them."""
    vector: bytes = b""


@dataclass
class Change:
    number: int
    nonce: str
    """Tells this log from one that was erased and has grown as long again."""
    ids: list[str]
    forgets: bool


Edit = Callable[[dict[str, EmbeddedEntry]], None]


class Withdrawn(Exception):
    """The row that a collection's writes were conditional on is gone."""


class Collection:
    def __init__(
        self,
        deployment: Deployment,
        tenant: str,
        run_id: str | None = None,
        *,
        given: Row | None = None,
    ) -> None:
        """`given` is a row of the runs table without which nothing may be written."""
        self.deployment, self.tenant, self.run_id, self._given = deployment, tenant, run_id, given
        self.pk = f"{tenant}#{run_id or '#memory'}"
        self._table = Table(deployment, deployment.resources.memory_table)

    def get(self, ids: Iterable[str]) -> dict[str, EmbeddedEntry]:
        rows = self._table.get_many(self.pk, (_ENTRY + id for id in ids)).values()
        return {stored.entry.id: stored for stored in map(_stored, rows)}

    def entries(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        """In the order of their ids."""
        query = {"KeyConditionExpression": "pk = :pk AND sk BETWEEN :first AND :last", "Limit": 200}
        first, last = _ENTRY + max(prefix, after), f"{_ENTRY}{prefix}~"
        rows = self._table.pages("query", query, pk=self.pk, first=first, last=max(first, last))
        return (entry for row in rows if (entry := _stored(row).entry).id != after)

    def changes(self, first: int, **options: Any) -> Iterator[Change]:
        query = {"KeyConditionExpression": "pk = :pk AND sk BETWEEN :first AND :last", **options}
        for row in self._table.pages(
            "query", query, pk=self.pk, first=_change_key(first), last=f"{_CHANGE}~"
        ):
            number = int(row["sk"].removeprefix(_CHANGE))
            yield Change(number, row["nonce"], json.loads(row["ids"]), row["forgets"])

    def add(self, entries: Sequence[Entry], replacing: Mapping[str, str] = {}) -> list[Entry]:
        """Returns each as it is now stored. `replacing` maps an id to the one it supersedes."""
        stored: list[Entry] = []
        for start in range(0, len(entries), BATCH):
            stored += self._add(entries[start : start + BATCH], replacing)
        return stored

    def _add(self, entries: Sequence[Entry], replacing: Mapping[str, str]) -> list[Entry]:
        results: list[Entry] = []

        def merge(rows: dict[str, EmbeddedEntry]) -> None:
            results.clear()
            for entry in entries:
                if (target := replacing.get(entry.id, entry.id)) != entry.id and target in rows:
                    entry = facts.superseding(rows.pop(target).entry, entry)
                old = rows.get(entry.id)
                entry = facts.combined(old.entry, entry) if old else entry
                is_same = old and old.entry.subject == entry.subject
                rows[entry.id] = (
                    EmbeddedEntry(entry, old.model, old.vector)
                    if old and is_same
                    else EmbeddedEntry(entry)
                )
                results.append(entry)

        ids = [entry.id for entry in entries]
        self._change([*ids, *(replacing[id] for id in ids if id in replacing)], merge)
        return results

    def set_vectors(self, model: str, vectors: Sequence[tuple[Entry, bytes]]) -> None:
        """Passes over an entry that was changed or forgotten while it was being embedded."""

        def attach(rows: dict[str, EmbeddedEntry]) -> None:
            for entry, vector in vectors:
                if entry.id in rows and rows[entry.id].entry.subject == entry.subject:
                    rows[entry.id] = EmbeddedEntry(rows[entry.id].entry, model, vector)

        self._change([entry.id for entry, _ in vectors], attach)

    def forget(self, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), 2 * BATCH):
            self._change(ids[start : start + 2 * BATCH], dict.clear)

    def _change(self, ids: Sequence[str], edit: Edit) -> None:
        runs = Table(self.deployment, self.deployment.resources.runs_table)
        while True:
            latest = next(self.changes(0, ScanIndexForward=False, Limit=1), None)
            before = self.get(ids)
            edit(after := dict(before))
            if not (changed := [id for id in before | after if before.get(id) != after.get(id)]):
                return
            logged = {"format": FORMAT, "nonce": secrets.token_hex(8), "ids": json.dumps(changed)}
            logged["forgets"] = bool(before.keys() - after.keys())
            number = latest.number + 1 if latest else 1
            writes = [self._write(id, after.get(id)) for id in changed]
            writes += [runs.require(self._given["pk"], self._given["sk"])] if self._given else []
            try:
                self._table.write(self._table.insert(self.pk, _change_key(number), logged), *writes)
                return
            except Refused:
                if self._given and not runs.get(self._given["pk"], self._given["sk"]):
                    raise Withdrawn from None
                time.sleep(random.uniform(0, 0.05))

    def _write(self, id: str, stored: EmbeddedEntry | None) -> Write:
        if not stored:
            return self._table.remove(self.pk, _ENTRY + id)
        entry = stored.entry
        row = {
            "format": FORMAT,
            "body": entry.model_dump_json(),
            "cue": entry.cue,
            "tags": entry.tags,
        }
        vector = {"model": stored.model, "vector": stored.vector} if stored.model else {}
        return self._table.put(self.pk, _ENTRY + id, row | vector)


def _change_key(number: int) -> str:
    return f"{_CHANGE}{number:012}"


def _stored(row: Row) -> EmbeddedEntry:
    if row["format"] > FORMAT:
        cause = f"this memory was stored in format {row['format']}, by a newer emaos"
        raise UserError(cause, fix="upgrade emaos")
    entry = Entry(**json.loads(row["body"]), cue=row["cue"], tags=row["tags"])
    return EmbeddedEntry(entry, row.get("model", ""), bytes(row.get("vector", b"")))
