"""Accepted answers, kept for a tenant's identical steps."""

import time
from collections.abc import Iterable

from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.store.records import FORMAT, Result
from emaos.store.table import Table


class CachedResult(BaseModel):
    result: Result
    kept: float


class ResultCache:
    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._table, self._pk = Table(deployment, "runs"), f"{tenant}##cache"

    def newest(self, keys: Iterable[str]) -> CachedResult | None:
        rows = self._table.get_many(self._pk, keys).values()
        entries = (CachedResult.model_validate_json(row["body"]) for row in rows)
        return max(entries, key=lambda entry: entry.kept, default=None)

    def put(self, key: str, result: Result) -> None:
        entry = CachedResult(result=result, kept=time.time())
        row = {"format": FORMAT, "kept": int(entry.kept), "body": entry.model_dump_json()}
        self._table.write(self._table.put(self._pk, key, row))

    def expire(self, cutoff: float) -> None:
        self._table.delete(row for row in self._table.query(self._pk) if row["kept"] < cutoff)
