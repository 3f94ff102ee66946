"""A run and its forks, and which of them has the right to each task's side effects."""

from typing import NamedTuple

from emaos.base.encoding import digest
from emaos.store.records import FORMAT, RunRecord
from emaos.store.run_store import RunStore
from emaos.store.table import Refused

_ACTOR = "actor#"


class Actor(NamedTuple):
    run_id: str
    resumes: int


class Family:
    def __init__(self, store: RunStore, first_run: str) -> None:
        self._store, self._table, self._pk = store, store.calls, f"{store.tenant}#{first_run}"

    def member(self, run_id: str) -> RunStore:
        return RunStore(self._store.deployment, self._store.tenant, run_id)

    def actors(self) -> set[str]:
        return {row["run"] for row in self._table.query(self._pk, _ACTOR)}

    def claim(self, task: list[str], run: RunRecord, instead_of: Actor | None) -> Actor | None:
        """Returns whoever has the task, unless that is now this run."""
        old = instead_of or Actor("", 0)
        row = {"format": FORMAT, "run": run.id, "resumes": run.resumes}
        is_free = "attribute_not_exists(pk) OR #run = :run OR (#run = :old AND #resumes = :then)"
        values = {"run": run.id, "old": old.run_id, "then": old.resumes}
        try:
            self._table.write(
                self._table.put(self._pk, _ACTOR + digest(task), row, is_free, **values)
            )
        except Refused as taken:
            return Actor(taken.row["run"], int(taken.row["resumes"]))
        return None
