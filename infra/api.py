"""The REST API: API Gateway checks each token, and a function answers."""

from aws_cdk import aws_apigateway as apigateway
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from emaos.service.logins import MACHINE_SCOPE

from .identity import PERSON_SCOPE, Identity

PUBLIC = ("openapi.json", ".well-known/jwks.json")
REQUESTS_A_SECOND, BURST = 100, 200


class Api(Construct):
    def __init__(
        self,
        scope: Construct,
        id_: str,
        *,
        name: str,
        function: lambda_.Function,
        memory: lambda_.Function,
        identity: Identity,
    ) -> None:
        super().__init__(scope, id_)
        self.rest_api = api = apigateway.RestApi(
            self,
            "Gateway",
            rest_api_name=name,
            endpoint_types=[apigateway.EndpointType.REGIONAL],
            binary_media_types=["*/*"],  # Or a body that is not UTF-8 would arrive mangled.
            cloud_watch_role=False,
            deploy_options=apigateway.StageOptions(
                stage_name="v1",
                tracing_enabled=True,
                throttling_rate_limit=REQUESTS_A_SECOND,
                throttling_burst_limit=BURST,
            ),
            default_integration=apigateway.LambdaIntegration(function, allow_test_invoke=False),
        )
        api.node.try_remove_child("Endpoint")
        logged_in = apigateway.MethodOptions(
            authorizer=apigateway.CognitoUserPoolsAuthorizer(
                self, "Authorizer", cognito_user_pools=[identity.pool]
            ),
            # With scopes named, API Gateway takes access tokens. With none it would take ID tokens.
            authorization_scopes=[PERSON_SCOPE, MACHINE_SCOPE],
        )
        routes = api.root.add_resource("{proxy+}", default_method_options=logged_in)
        routes.add_method("ANY")
        # Searching needs the embedding model, which would slow every other route's cold start.
        to_memory = apigateway.LambdaIntegration(memory, allow_test_invoke=False)
        entries = api.root.add_resource(
            "memory", default_integration=to_memory, default_method_options=logged_in
        )
        entries.add_method("ANY")
        entries.add_resource("{proxy+}").add_method("ANY")
        self.public = [api.root.resource_for_path(path).add_method("GET") for path in PUBLIC]
        api.add_gateway_response(
            "Unauthorized",
            type=apigateway.ResponseType.UNAUTHORIZED,
            response_headers={"WWW-Authenticate": "'Bearer'"},
            templates={
                "application/json": '{"message":"there is no valid access token",'
                '"fix":"send Authorization: Bearer TOKEN; a token lasts an hour","place":""}'
            },
        )
        identity.token_key.grant(function, "kms:GetPublicKey")
        self.url = api.url.removesuffix("/")
