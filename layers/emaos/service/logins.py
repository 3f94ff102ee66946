"""Who may call the API: people and machines in the deployment's Cognito user pool.

A login holds grants: its tenant, its approval groups, and the right to approve. A person has them
as Cognito groups and a machine as OAuth scopes. Only an administrator can change either.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from emaos.base.errors import Forbidden
from emaos.store.names import checked_name

MACHINE_SCOPE = "emaos/call"
GRANTS = "emaos-grants"
_TENANT, _APPROVER = "tenant:", "emaos:approver"


@dataclass(frozen=True)
class Login:
    name: str
    tenant: str
    groups: Sequence[str] = ()
    may_approve: bool = False

    @classmethod
    def from_claims(cls, claims: Mapping[str, str]) -> "Login":
        """From an access token's claims, as API Gateway passes them on once they are verified."""
        if name := claims.get("username"):
            grants = re.findall(r"[^\s,\[\]]+", claims.get("cognito:groups", ""))
        else:
            name = f"client:{claims['client_id']}"
            scopes = (scope.partition("/") for scope in claims["scope"].split())
            grants = [grant for server, _, grant in scopes if server == GRANTS]
        tenants = [grant.removeprefix(_TENANT) for grant in grants if grant.startswith(_TENANT)]
        if len(tenants) != 1:
            fix = f"an administrator must give it exactly one grant named '{_TENANT}NAME'"
            raise Forbidden(f"this login belongs to {len(tenants)} tenants", fix=fix)
        groups = [grant for grant in grants if ":" not in grant]
        return cls(name, tenants[0], groups, _APPROVER in grants)

    @property
    def grants(self) -> list[str]:
        tenant = _TENANT + checked_name("tenant", self.tenant)
        groups = [checked_name("group", group) for group in self.groups]
        return [*dict.fromkeys([tenant, *groups, *([_APPROVER] if self.may_approve else [])])]
