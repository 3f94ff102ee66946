"""Stored entries: a tenant's lasting ones, or one run's working memory.

Each write also appends to the collection's log, under the next number. So writers take turns, and
an index learns what has changed by reading the log's end.
"""

import json
import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from emaos.base.deployment import Deployment
from emaos.base.encoding import iso
from emaos.base.errors import UserError
from emaos.store.notes import Note
from emaos.store.records import FORMAT, Row, Write
from emaos.store.table import Refused, Table

BATCH = 45
"""With what they replace, this many entries fit in one transaction."""
_ENTRY, _CHANGE = "entry#", "change#"


EntryKind = Literal["working", "episodic", "semantic"]


class Source(BaseModel):
    name: str
    date: str = Field(default_factory=lambda: iso(time.time()))


class Superseded(BaseModel):
    text: str
    source: str
    date: str


class Entry(BaseModel):
    id: str
    kind: EntryKind
    text: str
    outcome: str = ""
    """How an episode ended."""
    sources: list[Source]
    """Everyone who stated this, the latest last."""
    superseded: list[Superseded] = []
    cue: str = Field("", exclude=True)
    """What the entry is also found by: the task that it came from."""
    tags: list[str] = Field([], exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def source(self) -> str:
        return self.sources[-1].name

    @computed_field  # type: ignore[prop-decorator]
    @property
    def date(self) -> str:
        return self.sources[-1].date

    @property
    def subject(self) -> str:
        return f"{self.cue}\n{self.text}".strip()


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
    """The note that a collection's writes were conditional on is gone."""


class Collection:
    def __init__(
        self,
        deployment: Deployment,
        tenant: str,
        run_id: str | None = None,
        *,
        given: Note | None = None,
    ) -> None:
        """`given` is a note without which nothing may be written."""
        self.deployment, self.tenant, self.run_id, self._given = deployment, tenant, run_id, given
        self.pk = f"{tenant}#{run_id or '#memory'}"
        self._table = Table(deployment, "memory")

    def get(self, ids: Iterable[str]) -> dict[str, EmbeddedEntry]:
        rows = self._table.get_many(self.pk, (_ENTRY + id for id in ids)).values()
        return {stored.entry.id: stored for stored in map(_stored, rows)}

    def entries(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        """In the order of their ids."""
        first, last = _ENTRY + max(prefix, after), f"{_ENTRY}{prefix}~"
        rows = self._table.between(self.pk, first, last, Limit=200)
        return (entry for row in rows if (entry := _stored(row).entry).id != after)

    def changes(self, first: int, **options: Any) -> Iterator[Change]:
        for row in self._table.between(self.pk, _change_key(first), f"{_CHANGE}~", **options):
            number = int(row["sk"].removeprefix(_CHANGE))
            yield Change(number, row["nonce"], json.loads(row["ids"]), row["forgets"])

    def set_vectors(self, model: str, vectors: Sequence[tuple[Entry, bytes]]) -> None:
        """Passes over an entry that was changed or forgotten while it was being embedded."""

        def attach(rows: dict[str, EmbeddedEntry]) -> None:
            for entry, vector in vectors:
                if entry.id in rows and rows[entry.id].entry.subject == entry.subject:
                    rows[entry.id] = EmbeddedEntry(rows[entry.id].entry, model, vector)

        self.change([entry.id for entry, _ in vectors], attach)

    def forget(self, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), 2 * BATCH):
            self.change(ids[start : start + 2 * BATCH], dict.clear)

    def change(self, ids: Sequence[str], edit: Edit) -> None:
        runs = Table(self.deployment, "runs")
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
            writes += [runs.require(self._given.pk, self._given.sk)] if self._given else []
            try:
                self._table.write(self._table.insert(self.pk, _change_key(number), logged), *writes)
                return
            except Refused:
                if self._given and not runs.get(self._given.pk, self._given.sk):
                    raise Withdrawn from None
                time.sleep(random.uniform(0, 0.05))

    def _write(self, id: str, stored: EmbeddedEntry | None) -> Write:
        if not stored:
            return self._table.remove(self.pk, _ENTRY + id)
        entry = stored.entry
        row: Row = {"format": FORMAT, "body": entry.model_dump_json()}
        row |= {"cue": entry.cue, "tags": entry.tags}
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
