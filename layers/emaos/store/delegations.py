"""For each delegated step, the chain of agents that led to it."""

from collections.abc import Iterable

from emaos.store.records import FORMAT
from emaos.store.run_store import RunStore
from emaos.store.table import Table


class Delegations:
    def __init__(self, store: RunStore) -> None:
        self._table, self._pk = Table(store.deployment, "delegation"), store.pk

    def chain_to(self, path: str) -> list[str]:
        return list((self._table.get(self._pk, path) or {}).get("ancestors", []))

    def record(self, paths: Iterable[str], chain: list[str]) -> None:
        row = {"format": FORMAT, "ancestors": chain}
        self._table.write(*(self._table.put(self._pk, path, row) for path in paths))
