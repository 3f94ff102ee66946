"""A run's tool calls, and the indexes by which those with side effects are found."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from emaos.base.encoding import digest
from emaos.store.blobs import Ref
from emaos.store.breakers import BREAKERS, Breaker
from emaos.store.calls import CallRecord, call_key
from emaos.store.records import FORMAT, Row, Write
from emaos.store.run_store import RunStore
from emaos.store.table import Refused

_STOP = "stop"


class CallStore:
    def __init__(self, store: RunStore) -> None:
        self._store, self._table, self._pk = store, store.calls, store.pk

    def get(self, call_id: str) -> CallRecord | None:
        row = self._table.get(self._pk, call_key(call_id))
        return CallRecord.from_row(row) if row else None

    def get_many(self, ids: Iterable[str]) -> dict[str, CallRecord]:
        rows = self._table.get_many(self._pk, map(call_key, ids)).values()
        return {record.request.id: record for record in map(CallRecord.from_row, rows)}

    def all(self) -> Iterator[CallRecord]:
        return map(CallRecord.from_row, self._table.query(self._pk, call_key("")))

    def for_worker(self, ids: Iterable[str]) -> list[tuple[CallRecord, Breaker, bool]]:
        """In one read: each call, its tool's breaker, and whether the call has been stopped."""
        rows = self._table.get_many(self._pk, [*map(call_key, ids), _STOP, BREAKERS])
        stop, breakers = rows.pop(_STOP, None), rows.pop(BREAKERS, {})
        records = map(CallRecord.from_row, rows.values())
        return [(r, Breaker(self._store, r, breakers), _is_stopped(stop, r)) for r in records]

    def note_edit(self, resource: Any, edit: str) -> list[str]:
        """Returns the run's edits to this resource, in order."""
        try:
            row = self._table.update(
                self._pk,
                f"edits#{digest(resource)}",
                "SET #edits = list_append(if_not_exists(#edits, :none), :new), #format = :format",
                "attribute_not_exists(#edits) OR NOT contains(#edits, :edit)",
                none=[],
                new=[edit],
                edit=edit,
                format=FORMAT,
            )
        except Refused as noted_before:
            row = noted_before.row
        return list(row["edits"])

    def index(self, record: CallRecord) -> list[Write]:
        confirmed = ["confirmed"] if record.confirmed_by else []
        names = [f"task#{digest(record.task)}", *confirmed]
        return [*(self._entry(name, record) for name in names), *self.index_signatures(record)]

    def index_signatures(self, record: CallRecord) -> list[Write]:
        given = input_digest(record.input)
        return [self._entry(f"signature#{s}#{given}", record) for s in record.signatures]

    def of_task(self, task: list[str]) -> list[CallRecord]:
        """Oldest first. The index may still list a call that other work has taken over."""
        records = (record for record in self._listed(f"task#{digest(task)}") if record.task == task)
        return sorted(records, key=lambda record: record.started or 0)

    def confirmed(self) -> list[CallRecord]:
        return self._listed("confirmed")

    def signed(self, prefix: str, after: str = "") -> Iterator[tuple[str, str]]:
        """The place and id of each call whose signature, then input's digest, starts so."""
        first = f"signature#{prefix}#"
        rows = self._table.between(self._pk, f"{after}~" if after else first, f"{first}~", Limit=25)
        return ((row["sk"], row["call"]) for row in rows)

    def cursor(self, search: str) -> str:
        """The place in `signed` up to which this search is known to find nothing."""
        return str((self._table.get(self._pk, f"cursor#{search}") or {}).get("place", ""))

    def set_cursor(self, search: str, place: str) -> None:
        row = {"format": FORMAT, "place": place}
        self._table.write(self._table.put(self._pk, f"cursor#{search}", row))

    def open(self, record: CallRecord) -> Write:
        """To be saved with the record. A call is open until the log has its outcome."""
        return self._entry("open", record, version=record.version)

    def open_calls(self, ids: Iterable[str] | None = None) -> dict[str, int]:
        """Each with the version at which it was opened."""
        if ids is None:
            return {row["call"]: row["version"] for row in self._table.query(self._pk, "open#")}
        rows = self._table.get_many(self._pk, (f"open#{call_id}" for call_id in ids)).values()
        return {row["call"]: row["version"] for row in rows}

    def close(self, call_id: str, version: int) -> Write:
        key = f"open#{call_id}"
        return self._table.remove(self._pk, key, "#version = :version", version=version)

    def stop(self, resumes: int) -> None:
        """Let no call begin that was ordered before the run's next resume."""
        row = {"format": FORMAT, "resumes": resumes}
        is_later = "attribute_not_exists(pk) OR #resumes < :resumes"
        with contextlib.suppress(Refused):
            self._table.write(self._table.put(self._pk, _STOP, row, is_later, resumes=resumes))

    def is_stopped(self, record: CallRecord) -> bool:
        return _is_stopped(self._table.get(self._pk, _STOP), record)

    def _listed(self, name: str) -> list[CallRecord]:
        ids = (row["call"] for row in self._table.query(self._pk, f"{name}#"))
        return list(self.get_many(ids).values())

    def _entry(self, name: str, record: CallRecord, **more: int) -> Write:
        row = {"format": FORMAT, "call": record.request.id, **more}
        return self._table.put(self._pk, f"{name}#{record.request.id}", row)


def _is_stopped(stop: Row | None, record: CallRecord) -> bool:
    return bool(stop and record.resumes <= stop["resumes"])


def input_digest(given: Ref | None) -> str:
    return digest(given and (given.sha256 or given.text))[:20]
