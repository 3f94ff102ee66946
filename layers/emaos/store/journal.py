"""What one attempt of a step has already done. Replaying it costs nothing."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from emaos.store.blobs import Ref
from emaos.store.events import Event
from emaos.store.records import FORMAT
from emaos.store.run_store import RunStore

M = TypeVar("M", bound=BaseModel)


class Journal:
    def __init__(
        self, store: RunStore, path: str, journal_id: int, *, is_new: bool = False
    ) -> None:
        self._store, self._pk, self._prefix = store, f"{store.pk}#{path}", f"{journal_id}#"
        rows = [] if is_new else store.runs.query(self._pk, self._prefix)
        refs = {row["sk"]: Ref.model_validate_json(row["body"]) for row in rows}
        self._entries = {key.removeprefix(self._prefix): ref for key, ref in refs.items()}

    def read(self, key: str, model: type[M]) -> M | None:
        ref = self._entries.get(key)
        return self._store.blobs.load_as(model, ref) if ref else None

    def all(self, prefix: str, model: type[M]) -> list[M]:
        refs = (ref for key, ref in self._entries.items() if key.startswith(prefix))
        return [self._store.blobs.load_as(model, ref) for ref in refs]

    def has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self._entries)

    def write(self, key: str, ref: Ref, events: Sequence[Event]) -> None:
        """Not fenced by generation: what was paid for is kept, even from a replaced worker."""
        row = {"format": FORMAT, "body": ref.model_dump_json(exclude_none=True)}
        entry = self._store.runs.insert(self._pk, self._prefix + key, row)
        self._store.save(events=events, also=[entry])
        self._entries[key] = ref
