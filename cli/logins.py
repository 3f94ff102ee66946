"""Making logins for the HTTP API, in the deployment's Cognito user pool."""

import contextlib
import secrets
from typing import Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from emaos.base.deployment import Deployment
from emaos.base.errors import Conflict, UserError
from emaos.service.logins import GRANTS, MACHINE_SCOPE, Login
from emaos.store.names import checked_name

_MAX_SCOPES = 100


class Logins:
    """Needs the AWS credentials of an administrator. No function has these rights."""

    def __init__(self, deployment: Deployment) -> None:
        self._cognito = deployment.client("cognito-idp")
        self._resources = deployment.resources
        self._pool = {"UserPoolId": deployment.resources.user_pool}
        emulated = deployment.endpoint_url and f"{deployment.endpoint_url}/oauth2/token"
        self._token_url = emulated or deployment.resources.token_url

    def token(self, login: Login) -> str:
        """An access token for the user `TENANT/NAME`, who is made or changed to match."""
        name, grants = f"{login.tenant}/{checked_name('user', login.name)}", login.grants
        with contextlib.suppress(self._cognito.exceptions.UsernameExistsException):
            self._cognito.admin_create_user(**self._pool, Username=name, MessageAction="SUPPRESS")
        self._set_groups(name, grants)
        return self._sign_in(name)

    def add_person(self, login: Login) -> dict[str, str]:
        """What the person needs to sign in. They must change the password at once."""
        name, grants, password = checked_name("user", login.name), login.grants, _password()
        try:
            self._cognito.admin_create_user(
                **self._pool, Username=name, TemporaryPassword=password, MessageAction="SUPPRESS"
            )
        except self._cognito.exceptions.UsernameExistsException as taken:
            raise Conflict(f"user '{name}' exists", fix="choose another name") from taken
        self._set_groups(name, grants)
        client = self._resources.user_client
        return {"client_id": client, "username": name, "temporary_password": password}

    def add_machine(self, login: Login) -> dict[str, str]:
        """What the machine needs for OAuth's client credentials flow."""
        name, grants = checked_name("machine's name", login.name), login.grants
        self._declare_scopes(grants)
        client = self._cognito.create_user_pool_client(
            **self._pool,
            ClientName=name,
            GenerateSecret=True,
            AllowedOAuthFlowsUserPoolClient=True,
            AllowedOAuthFlows=["client_credentials"],
            AllowedOAuthScopes=[MACHINE_SCOPE, *(f"{GRANTS}/{grant}" for grant in grants)],
            ExplicitAuthFlows=["ALLOW_REFRESH_TOKEN_AUTH"],  # The default would let people sign in.
        )["UserPoolClient"]
        return {
            "token_url": self._token_url,
            "client_id": client["ClientId"],
            "client_secret": client["ClientSecret"],
        }

    def _sign_in(self, name: str) -> str:
        """With a password that nobody keeps, and that a parallel call may replace too soon."""
        refused = retry_if_exception_type(self._cognito.exceptions.NotAuthorizedException)
        wait, stop = wait_random_exponential(0.1), stop_after_attempt(6)

        @retry(retry=refused, wait=wait, stop=stop, reraise=True)
        def sign_in() -> str:
            password = _password()
            self._cognito.admin_set_user_password(
                **self._pool, Username=name, Password=password, Permanent=True
            )
            signed_in = self._cognito.admin_initiate_auth(
                **self._pool,
                ClientId=self._resources.user_client,
                AuthFlow="ADMIN_USER_PASSWORD_AUTH",
                AuthParameters={"USERNAME": name, "PASSWORD": password},
            )
            return str(signed_in["AuthenticationResult"]["AccessToken"])

        return sign_in()

    def _set_groups(self, name: str, grants: list[str]) -> None:
        user = {**self._pool, "Username": name}
        pages = self._cognito.get_paginator("admin_list_groups_for_user").paginate(**user)
        held = {group["GroupName"] for page in pages for group in page["Groups"]}
        for group in held - set(grants):
            self._cognito.admin_remove_user_from_group(**user, GroupName=group)
        for group in set(grants) - held:
            with contextlib.suppress(self._cognito.exceptions.GroupExistsException):
                self._cognito.create_group(**self._pool, GroupName=group)
            self._cognito.admin_add_user_to_group(**user, GroupName=group)

    def _declare_scopes(self, grants: list[str]) -> None:
        server: dict[str, Any] = {**self._pool, "Identifier": GRANTS}
        try:
            found = self._cognito.describe_resource_server(**server)
        except self._cognito.exceptions.ResourceNotFoundException:
            found = self._cognito.create_resource_server(**server, Name=GRANTS)
        known = [scope["ScopeName"] for scope in found["ResourceServer"].get("Scopes", [])]
        scopes = [{"ScopeName": name, "ScopeDescription": name} for name in {*known, *grants}]
        if len(scopes) > _MAX_SCOPES:
            cause = f"machines can have {_MAX_SCOPES} tenants and groups in all"
            raise UserError(cause, fix=f"delete unused scopes of '{GRANTS}' in Cognito")
        self._cognito.update_resource_server(**server, Name=GRANTS, Scopes=scopes)


def _password() -> str:
    return f"Aa1.{secrets.token_urlsafe(24)}"
