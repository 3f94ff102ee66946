"""What a running tool may know and reach."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from emaos.base.encoding import to_json
from emaos.store.blobs import Blobs, Ref
from emaos.toolhost import secrets
from emaos.toolhost.token import token_for

if TYPE_CHECKING:
    from emaos.base.deployment import Deployment
    from emaos.store.table import Table


@dataclass(frozen=True)
class ToolContext:
    """A tool receives this in any parameter that has this type."""

    idempotency_key: str
    tenant: str
    run_id: str
    step_id: str
    store: TenantStore
    deployment: Deployment = field(repr=False)
    state: Any = None
    """What the tool last returned in `Suspend`; None on the first call."""
    _caller: str | None = None
    _input: Ref | None = field(default=None, repr=False)
    _read: set[str] = field(default_factory=set, repr=False)
    """What the result may depend on, besides the arguments."""

    @property
    def caller(self) -> str | None:
        self._read.add("caller")
        return self._caller

    @property
    def input(self) -> Any:
        """The workflow's input, so that a model need not pass it on. Do not change it."""
        self._read.add("input")
        return Blobs(self.deployment, self.tenant).load(self._input)

    @property
    def token(self) -> str:
        """A JWT that names the caller, good for at least three minutes. Read it at each use."""
        self._read.add("caller")
        return token_for(self.deployment, self.tenant, self.run_id)

    def secret(self, name: str) -> str:
        """The Secrets Manager secret `STACK/TENANT/NAME`, or else `STACK/NAME`."""
        return secrets.read(self.deployment, self.tenant, name)


class TenantStore:
    """Small JSON values that outlast the run, and belong to its tenant."""

    def __init__(self, table: Table, tenant: str) -> None:
        self._table, self._pk = table, f"{tenant}##store"

    def get(self, key: str) -> Any:
        row = self._table.get(self._pk, key)
        return json.loads(row["body"]) if row else None

    def put(self, key: str, value: Any) -> None:
        self._table.write(self._table.put(self._pk, key, {"format": 1, "body": to_json(value)}))

    def add(self, key: str, value: Any) -> Any:
        """Store the value unless the key has one, and return whichever it has now."""
        change = "SET #format = :format, #body = if_not_exists(#body, :body)"
        row = self._table.update(self._pk, key, change, format=1, body=to_json(value))
        return json.loads(row["body"])

    def items(self, prefix: str = "") -> list[tuple[str, Any]]:
        return [(row["sk"], json.loads(row["body"])) for row in self._table.query(self._pk, prefix)]
