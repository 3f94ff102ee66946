"""Makes Cognito's user pools behave as on AWS."""

from pathlib import Path
from typing import Any

from ministack.core.responses import error_response_json
from ministack.services import cognito

from .patching import around, replace


def install(home: Path) -> None:
    # ministack keeps the signing keys among its temporary files, so a restart would end each token.
    replace(cognito, "_POOL_KEYS_DIR", str(home / "data" / "login-keys"))

    @around(cognito, "_sign_up")
    def _(sign_up: Any, request: dict[str, Any]) -> Any:
        _, pool, _ = cognito._find_pool_by_client_id(request.get("ClientId"))
        if pool and pool["AdminCreateUserConfig"].get("AllowAdminCreateUserOnly"):
            return error_response_json("NotAuthorizedException", "This pool has no sign-up.", 400)
        return sign_up(request)
