"""Where tools run untrusted code: a CodeBuild project whose role may do nothing."""

import json

from aws_cdk import aws_codebuild as codebuild
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from emaos.base.environment import Environment
from emaos.sandbox.codebuild import BUILD_MINUTES, BUILDSPEC, QUEUED_MINUTES

from .target import Target
from .variables import configure

Project = codebuild.CfnProject


def add_sandbox(scope: Construct, tools: lambda_.Function, target: Target) -> None:
    configure(tools, Environment(sandbox=target.sandbox))
    if target.sandbox != "codebuild":
        return
    role = iam.Role(
        scope, "SandboxRole", assumed_by=iam.ServicePrincipal("codebuild.amazonaws.com")
    )
    # CDK's higher-level Project would grant the role logs and report groups.
    project = Project(
        scope,
        "Sandbox",
        description="Runs untrusted code for emaos tools",
        service_role=role.role_arn,
        source=Project.SourceProperty(type="NO_SOURCE", build_spec=json.dumps(BUILDSPEC)),
        artifacts=Project.ArtifactsProperty(type="NO_ARTIFACTS"),
        environment=Project.EnvironmentProperty(
            type="LINUX_CONTAINER",
            image="aws/codebuild/standard:7.0",
            compute_type="BUILD_GENERAL1_SMALL",
            privileged_mode=False,
        ),
        logs_config=Project.LogsConfigProperty(
            cloud_watch_logs=Project.CloudWatchLogsConfigProperty(status="DISABLED")
        ),
        timeout_in_minutes=BUILD_MINUTES,
        queued_timeout_in_minutes=QUEUED_MINUTES,
    )
    configure(tools, Environment(sandbox_project=project.ref))
    iam.Grant.add_to_principal(
        grantee=tools,
        actions=["codebuild:StartBuild", "codebuild:BatchGetBuilds"],
        resource_arns=[project.attr_arn],
    )
