"""What a running tool may know and reach."""

from dataclasses import dataclass, field
from typing import Any

from emaos.base.deployment import Deployment
from emaos.store.blobs import Blobs, Ref
from emaos.store.tenants import TenantStore
from emaos.toolhost import secrets
from emaos.toolhost.token import token_for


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
