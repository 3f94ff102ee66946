"""The values that a tenant's tools keep between runs."""

import json
from typing import Any

from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.store.records import FORMAT
from emaos.store.table import Table


class TenantStore:
    """Small JSON values that outlast the run, and belong to its tenant."""

    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._table, self._pk = Table(deployment, "calls"), f"{tenant}##store"

    def get(self, key: str) -> Any:
        row = self._table.get(self._pk, key)
        return json.loads(row["body"]) if row else None

    def put(self, key: str, value: Any) -> None:
        self._table.write(
            self._table.put(self._pk, key, {"format": FORMAT, "body": to_json(value)})
        )

    def add(self, key: str, value: Any) -> Any:
        """Store the value unless the key has one, and return whichever it has now."""
        change = "SET #format = :format, #body = if_not_exists(#body, :body)"
        row = self._table.update(self._pk, key, change, format=FORMAT, body=to_json(value))
        return json.loads(row["body"])

    def items(self, prefix: str = "") -> list[tuple[str, Any]]:
        return [(row["sk"], json.loads(row["body"])) for row in self._table.query(self._pk, prefix)]
