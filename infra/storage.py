"""The tables, the bucket and the signing key. All outlive the stack."""

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from emaos.store.tenants import BY_TENANT, UNFINISHED_RUNS

from .target import Target


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)


class Storage(Construct):
    def __init__(self, scope: Construct, id_: str, *, target: Target) -> None:
        super().__init__(scope, id_)
        self.tables = {
            name: self._table(name)
            for name in ("runs", "budget", "audit", "calls", "delegation", "memory")
        }
        self.tables["runs"].add_global_secondary_index(
            index_name=BY_TENANT, partition_key=_text("tenant"), sort_key=_text("created")
        )
        self.tables["runs"].add_global_secondary_index(
            index_name=UNFINISHED_RUNS,
            partition_key=_text("unfinished"),
            projection_type=dynamodb.ProjectionType.KEYS_ONLY,
        )
        self.bucket = s3.Bucket(
            self,
            "Bucket",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=target.has_tls,
            versioned=target.keeps_versions,
            lifecycle_rules=[
                s3.LifecycleRule(
                    abort_incomplete_multipart_upload_after=Duration.days(7),
                    noncurrent_version_expiration=Duration.days(35),  # As the tables' backups.
                    expired_object_delete_marker=True,
                ),
                s3.LifecycleRule(prefix="uploads/", expiration=Duration.days(7)),
            ],
            removal_policy=RemovalPolicy.RETAIN,
        )
        self.signing_key = kms.Key(
            self,
            "SigningKey",
            description="Signs the seals of emaos audit logs",
            key_spec=kms.KeySpec.ECC_NIST_P256,
            key_usage=kms.KeyUsage.SIGN_VERIFY,
            removal_policy=RemovalPolicy.RETAIN,
        )

    def _table(self, name: str) -> dynamodb.Table:
        return dynamodb.Table(
            self,
            name.title(),
            partition_key=_text("pk"),
            sort_key=_text("sk"),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RemovalPolicy.RETAIN,
        )
