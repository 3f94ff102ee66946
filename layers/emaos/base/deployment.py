"""One deployed stack: the names of its resources, and clients that reach them."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pydantic import BaseModel, ValidationError

from emaos.base.environment import environment
from emaos.base.errors import UserError

OUTPUT_PREFIX = "Emaos"
"""Of the outputs in a stack that holds more than emaos."""

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    max_pool_connections=32,
    parameter_validation=False,
    retries={"mode": "standard", "total_max_attempts": 5},
)


class Resources(BaseModel):
    name: str
    bucket: str
    bus: str
    runs_table: str
    budget_table: str
    audit_table: str
    calls_table: str
    delegation_table: str
    memory_table: str
    signing_key: str
    token_key: str = ""
    user_pool: str = ""
    user_client: str = ""
    token_url: str = ""
    """Where machines trade their secret for a token."""
    inbox_queue: str = ""
    machine_prefix: str
    """A state machine's ARN is this followed by its kind."""


@dataclass(eq=False)
class Deployment:
    session: boto3.Session
    endpoint_url: str | None
    resources: Resources
    project_digest: str | None = None
    """Of the deployed project and of the built-in tools, where the stack's outputs say."""
    may_overwrite: bool = True
    """False for the role that runs a project's code, which can only add stored values."""
    _clients: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def client(self, service: str) -> Any:
        with self._lock:  # A session is not thread-safe, though its clients are.
            if service not in self._clients:
                session: Any = self.session
                made = session.client(service, endpoint_url=self.endpoint_url, config=_CONFIG)
                self._clients[service] = made
            return self._clients[service]

    def forget_clients(self) -> None:
        self._clients.clear()

    def sign(self, key: str, message: bytes) -> bytes:
        """The ECDSA signature, in DER."""
        how = {"MessageType": "RAW", "SigningAlgorithm": "ECDSA_SHA_256"}
        return bytes(self.client("kms").sign(KeyId=key, Message=message, **how)["Signature"])

    def presigned(self, operation: str, seconds: int, **request: Any) -> str:
        """A URL that allows this one request to the bucket."""
        request["Bucket"] = self.resources.bucket
        return str(self._signer.generate_presigned_url(operation, request, seconds))

    @cached_property
    def _signer(self) -> Any:
        # By default boto3 signs with version 2, for the global host. A new bucket takes neither.
        config = Config(signature_version="s3v4", s3={"addressing_style": "virtual"})
        with self._lock:
            return self.session.client("s3", endpoint_url=self.endpoint_url, config=config)


@cache
def own_deployment() -> Deployment:
    """The stack that this Lambda function belongs to."""
    resources = Resources.model_validate_json(environment().resources)
    return Deployment(boto3.Session(), None, resources, may_overwrite=not environment().write_once)


def find_deployment(
    stack: str, profile: str | None = None, region: str | None = None
) -> Deployment:
    """A stack in the caller's AWS account."""
    try:
        session = boto3.Session(profile_name=profile, region_name=region)
        [found] = session.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
    except (BotoCoreError, ClientError) as problem:
        fix = "check the stack's name, and your AWS credentials, --profile and --region"
        raise UserError(str(problem), fix=fix, place=f"stack '{stack}'") from problem
    outputs = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
    for prefix in (OUTPUT_PREFIX, ""):
        with suppress(KeyError, ValidationError):
            resources = Resources.model_validate_json(outputs[f"{prefix}Resources"])
            return Deployment(session, None, resources, outputs.get(f"{prefix}ProjectDigest"))
    raise UserError(f"stack '{stack}' holds no emaos deployment", fix="run `cdk deploy` first")
