"""Logins for the API, and the key behind the tokens that tools present to other services."""

from aws_cdk import Aws, Duration, Fn, RemovalPolicy
from aws_cdk import aws_cognito as cognito
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from emaos.base.environment import Environment
from emaos.service.logins import MACHINE_SCOPE

from .permissions import Permissions
from .variables import configure

PERSON_SCOPE = "aws.cognito.signin.user.admin"
"""What Cognito puts in the access token of a person who signs in through its API."""


class Identity(Construct):
    def __init__(self, scope: Construct, id_: str) -> None:
        super().__init__(scope, id_)
        self.pool = cognito.UserPool(
            self,
            "Users",
            self_sign_up_enabled=False,
            sign_in_case_sensitive=False,
            account_recovery=cognito.AccountRecovery.NONE,
            password_policy=cognito.PasswordPolicy(
                min_length=12,
                require_digits=True,
                require_lowercase=True,
                require_symbols=True,
                require_uppercase=True,
            ),
            mfa=cognito.Mfa.OPTIONAL,
            mfa_second_factor=cognito.MfaSecondFactor(otp=True, sms=False),
            removal_policy=RemovalPolicy.RETAIN,
        )
        people = self.pool.add_client(
            "People",
            auth_flows=cognito.AuthFlow(
                user_srp=True, user_password=True, admin_user_password=True
            ),
            disable_o_auth=True,
            prevent_user_existence_errors=True,
            access_token_validity=Duration.hours(1),
        )
        server, _, name = MACHINE_SCOPE.partition("/")
        self.pool.add_resource_server(
            "Api",
            identifier=server,
            scopes=[cognito.ResourceServerScope(scope_name=name, scope_description="Call emaos")],
        )
        # The prefix must be unique in the Region, as the last part of a stack's id is.
        prefix = f"emaos-{Fn.select(2, Fn.split('/', Aws.STACK_ID))}"
        domain = self.pool.add_domain(
            "Domain", cognito_domain=cognito.CognitoDomainOptions(domain_prefix=prefix)
        )
        self.token_key = kms.Key(
            self,
            "TokenKey",
            description="Signs the tokens that emaos tools present to other services",
            key_spec=kms.KeySpec.ECC_NIST_P256,
            key_usage=kms.KeyUsage.SIGN_VERIFY,
            removal_policy=RemovalPolicy.DESTROY,  # What it signs lasts five minutes.
        )
        self.resources = {
            "user_pool": self.pool.user_pool_id,
            "user_client": people.user_pool_client_id,
            "token_url": f"{domain.base_url()}/oauth2/token",
            "token_key": self.token_key.key_id,
        }

    def issue_tokens(
        self, issuer: lambda_.Function, *, to: lambda_.Function, may: Permissions
    ) -> None:
        """Only the issuer signs, and it takes the identity from a row that tools cannot write."""
        may.tables(issuer, runs=("GetItem",))
        self.token_key.grant(issuer, "kms:Sign")
        may.invoke(to, issuer)
        configure(to, Environment(issuer=issuer.function_name))
