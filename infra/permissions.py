"""What each function may do."""

from typing import Any

from aws_cdk import Aws
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from emaos.base.environment import Environment
from emaos.spec.models import GEOGRAPHIES, PRICES
from emaos.spec.settings import Settings
from emaos.store.tenants import BY_TENANT

from .storage import Storage
from .variables import configure

READ = ("GetItem", "BatchGetItem", "Query")
APPEND = ("PutItem",)
WRITE = ("PutItem", "UpdateItem")
SETTLE = (*READ, "PutItem", "DeleteItem")
DELETE = ("Query", "GetItem", "BatchWriteItem")


class Permissions:
    def __init__(
        self,
        storage: Storage,
        bus: events.IEventBus,
        name: str,
        machine_prefix: str,
        settings: Settings,
    ) -> None:
        self._storage, self._bus, self._name, self._machines = storage, bus, name, machine_prefix
        self._settings = settings

    def tables(self, grantee: iam.IGrantable, **actions: tuple[str, ...]) -> None:
        for name, allowed in actions.items():
            arn = self._storage.tables[name].table_arn
            _allow(grantee, [f"dynamodb:{action}" for action in allowed], arn)

    def index(self, grantee: iam.IGrantable, table: str, index: str, action: str) -> None:
        arn = self._storage.tables[table].table_arn
        _allow(grantee, [f"dynamodb:{action}"], f"{arn}/index/{index}")

    def values(self, grantee: iam.IGrantable) -> None:
        self.read_values(grantee)
        _allow(grantee, ["s3:PutObject"], self._storage.bucket.arn_for_objects("data/*"))

    def read_values(self, grantee: iam.IGrantable) -> None:
        bucket = self._storage.bucket
        _allow(grantee, ["s3:GetObject"], bucket.arn_for_objects("data/*"))
        _allow(grantee, ["s3:ListBucket"], bucket.bucket_arn)  # Or a missing key is "denied".

    def start(self, grantee: iam.IGrantable, *machines: str) -> None:
        """Each by name: a wildcard after `emaos-` would take in a deployment `emaos-test`."""
        _allow(grantee, ["states:StartExecution"], *(self._machines + kind for kind in machines))

    def move_steps(self, grantee: iam.IGrantable) -> None:
        """End a step, start what follows it, and wake what waits for it."""
        self.tables(grantee, runs=READ + WRITE, budget=("GetItem", "BatchGetItem", *WRITE))
        self.tables(grantee, audit=APPEND, calls=SETTLE)
        self.values(grantee)
        self._bus.grant_put_events_to(grantee)
        self.start(grantee, "watchdog")
        _allow(grantee, ["states:SendTaskSuccess"], "*")  # The token alone is the authority.

    def call_models(self, grantee: iam.IGrantable) -> None:
        """Those that have a price, since a workflow can name no other."""
        models = {arn for model in {*PRICES, *self._settings.prices} for arn in _reached(model)}
        _allow(
            grantee, ["bedrock:InvokeModel"], *sorted(models), _own("bedrock", "project/default")
        )
        if guardrail := self._settings.guardrail:
            profiles = f"arn:{Aws.PARTITION}:bedrock:*:{Aws.ACCOUNT_ID}:guardrail-profile/*"
            is_arn = guardrail.id.startswith("arn:")
            arn = guardrail.id if is_arn else _own("bedrock", f"guardrail/{guardrail.id}")
            _allow(grantee, ["bedrock:ApplyGuardrail"], arn, profiles)
        self.read_scans(grantee)

    def embed(self, grantee: iam.IGrantable, model: str) -> None:
        arn = f"arn:{Aws.PARTITION}:bedrock:{Aws.REGION}::foundation-model/{model}"
        _allow(grantee, ["bedrock:InvokeModel"], arn, _own("bedrock", "project/default"))

    def read_scans(self, grantee: iam.IGrantable) -> None:
        _allow(grantee, ["textract:DetectDocumentText"], "*")

    def run_tools(self, grantee: lambda_.Function) -> None:
        """A project's code can touch no run, budget or audit entry, and replace no value."""
        self.tables(grantee, calls=READ + WRITE)
        self.read_values(grantee)
        values = self._storage.bucket.arn_for_objects("data/*")
        _allow(grantee, ["s3:PutObject"], values, Null={"s3:if-none-match": "false"})
        configure(grantee, Environment(write_once=True))
        # A sandbox answers through a presigned address, by a plain write.
        _allow(grantee, ["s3:PutObject"], self._storage.bucket.arn_for_objects("data/*/sandbox-*"))
        self.read_scans(grantee)
        self._read_secrets(grantee, "*")
        for declared in self._settings.tools.values():
            if base := declared.knowledge_base:
                _allow(grantee, ["bedrock:Retrieve"], _own("bedrock", f"knowledge-base/{base}"))

    def export(self, grantee: iam.IGrantable, *, any_secret: bool) -> None:
        self.tables(grantee, runs=("GetItem", "Query"), audit=("Query",))
        self.read_values(grantee)
        if any_secret:
            self._read_secrets(grantee, "*")
        elif name := self._settings.otlp and self._settings.otlp.secret:
            # Secrets Manager ends each ARN with six characters of its own.
            self._read_secrets(grantee, f"{name}-??????", f"*/{name}-??????")

    def _read_secrets(self, grantee: iam.IGrantable, *names: str) -> None:
        arns = (_own("secretsmanager", f"secret:{self._name}/{name}") for name in names)
        _allow(grantee, ["secretsmanager:GetSecretValue"], *arns)

    def invoke(self, grantee: iam.IGrantable, function: lambda_.IFunction) -> None:
        _allow(grantee, ["lambda:InvokeFunction"], function.function_arn)

    def start_runs(self, grantee: iam.IGrantable) -> None:
        self.tables(grantee, runs=("GetItem", "Query", *WRITE), budget=("GetItem",), audit=APPEND)
        self.values(grantee)
        self._bus.grant_put_events_to(grantee)
        self.start(grantee, "watchdog")

    def serve_api(self, grantee: iam.IGrantable) -> None:
        self.start_runs(grantee)
        self.tables(grantee, runs=("BatchGetItem",), budget=WRITE, audit=("Query",), calls=SETTLE)
        self.index(grantee, "runs", BY_TENANT, "Query")
        _allow(grantee, ["states:SendTaskSuccess"], "*")  # A cancel wakes the steps that wait.
        uploads = self._storage.bucket.arn_for_objects("uploads/*")
        _allow(grantee, ["s3:GetObject", "s3:ListMultipartUploadParts", "s3:PutObject"], uploads)
        _allow(grantee, ["s3:ListBucketMultipartUploads"], self._storage.bucket.bucket_arn)

    def serve_inbox(self, grantee: iam.IGrantable) -> None:
        self.start_runs(grantee)
        self.tables(grantee, runs=("BatchWriteItem",))
        objects = self._storage.bucket.arn_for_objects
        _allow(grantee, ["s3:GetObject", "s3:GetObjectVersion"], objects("inbox/*"))
        _allow(grantee, ["s3:ListBucketVersions"], self._storage.bucket.bucket_arn)
        _allow(grantee, ["s3:GetObject", "s3:PutObject"], objects("outbox/*"))

    def seal(self, grantee: iam.IGrantable) -> None:
        self.tables(grantee, runs=("GetItem",), audit=("Query", *APPEND))
        self.values(grantee)
        self._storage.signing_key.grant(grantee, "kms:Sign")

    def prune(self, grantee: iam.IGrantable) -> None:
        self.tables(grantee, **dict.fromkeys(self._storage.tables, DELETE))
        self.index(grantee, "runs", BY_TENANT, "Scan")
        bucket = self._storage.bucket
        _allow(grantee, ["s3:ListBucketVersions"], bucket.bucket_arn)
        deleting = ["s3:DeleteObject", "s3:DeleteObjectVersion"]  # DeleteObjects asks for both.
        _allow(grantee, deleting, bucket.arn_for_objects("data/*"))


def _own(service: str, resource: str) -> str:
    return f"arn:{Aws.PARTITION}:{service}:{Aws.REGION}:{Aws.ACCOUNT_ID}:{resource}"


def _reached(model: str) -> list[str]:
    """What a call to this model is checked against: its profile, and the model in any region."""
    anywhere = f"arn:{Aws.PARTITION}:bedrock:*::foundation-model"
    if model.startswith("arn:"):  # An ARN does not tell which model is behind it.
        return [model, f"{anywhere}/*"]
    prefix, _, rest = model.partition(".")
    base = rest if prefix in ("global", *GEOGRAPHIES) else model
    return [
        f"{anywhere}/{base}",
        f"arn:{Aws.PARTITION}:bedrock:::foundation-model/{base}",
        _own("bedrock", f"inference-profile/*.{base}"),
    ]


def _allow(grantee: iam.IGrantable, actions: list[str], *resources: str, **when: Any) -> None:
    iam.Grant.add_to_principal(
        grantee=grantee, actions=actions, resource_arns=list(resources), conditions=when or None
    )
