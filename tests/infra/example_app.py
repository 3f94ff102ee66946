"""Two deployments for one account: one as it comes, and one with every option in a user's stack."""

import sys

from aws_cdk import Acknowledgment, App, Stack, Validations
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from cdk_nag import AwsSolutionsChecks

from emaos.project import Project
from emaos.spec.settings import Settings
from emaos_infra.construct import Emaos
from emaos_infra.stack import EmaosStack

SETTINGS = Settings.model_validate(
    {
        "retention_days": 30,
        "guardrail": {"id": "gr123"},
        "otlp": {"endpoint": "https://traces.example.com", "secret": "otlp"},
        "prices": {"eu.mistral.large": {"input": 1, "output": 2}},
        "tools": {"manuals": {"knowledge_base": "KB123"}},
    }
)

app = App(outdir=sys.argv[1], context={"aws:cdk:disable-asset-staging": True})
EmaosStack(app, "emaos", project=Project(None))

shared = Stack(app, "shared")
vpc, key = ec2.Vpc(shared, "Vpc"), kms.Key(shared, "Key", enable_key_rotation=True)
Validations.of(vpc).acknowledge(Acknowledgment(id="AwsSolutions-VPC7", reason="Not emaos's."))

stack = Stack(app, "emaos-strict")
emaos = Emaos(
    stack,
    "Agents",
    project=Project(None, SETTINGS),
    vpc=vpc,
    encryption_key=key,
    permissions_boundary=iam.ManagedPolicy.from_managed_policy_name(stack, "Boundary", "limits"),
)
s3.Bucket.from_bucket_name(stack, "Prices", "our-prices").grant_read(emaos.tools)

Validations.of(app).add_plugins(AwsSolutionsChecks(app))
app.synth()
