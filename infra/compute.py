"""The Lambda functions, each with a role of its own, and their layers."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from emaos.base.environment import Environment
from emaos.project import Project

from . import bundling
from .target import Target
from .workflows import build_workflows

RUNTIME = lambda_.Runtime.PYTHON_3_13
ARCHITECTURE = lambda_.Architecture.ARM_64
NETWORKING = [
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
]


class Compute(Construct):
    def __init__(
        self,
        scope: Construct,
        id_: str,
        *,
        project: Project,
        target: Target,
        resources: str,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
    ) -> None:
        super().__init__(scope, id_)
        self._project, self._target, self._resources = project, target, resources
        self._vpc, self._subnets = vpc, vpc_subnets
        self._layers: dict[str, lambda_.LayerVersion] = {}
        self.functions: dict[str, lambda_.Function] = {}

    def add(
        self,
        name: str,
        *,
        layers: Sequence[str] = (),
        seconds: int = 900,
        dead_letters: sqs.IQueue | None = None,
    ) -> lambda_.Function:
        folder = Path(str(import_module("emaos_functions").__file__)).parent / name
        wanted = ("base", "library", *layers) if self._target.has_layers else ()
        log = logs.LogGroup(self, f"{name.title()}Logs", retention=logs.RetentionDays.ONE_MONTH)
        self.functions[name] = lambda_.Function(
            self,
            name.title(),
            code=lambda_.Code.from_asset(str(folder), exclude=["__pycache__"]),
            handler="handler.handler",
            runtime=RUNTIME,
            architecture=ARCHITECTURE,
            layers=[self._layer(layer) for layer in wanted],
            memory_size=1024,
            timeout=Duration.seconds(seconds),
            tracing=lambda_.Tracing.ACTIVE,
            # Each step is started by the one before, in one trace. The budget bounds that chain.
            recursive_loop=lambda_.RecursiveLoop.ALLOW,
            log_group=log,
            role=self._role(name, log),
            vpc=self._vpc,
            vpc_subnets=self._subnets,
            environment=Environment(
                resources=self._resources,
                ocr=self._target.ocr,
                function=name,
                metrics=self._target.is_monitored,
            ).variables(),
            dead_letter_queue=dead_letters,
        )
        return self.functions[name]

    def _role(self, name: str, log: logs.LogGroup) -> iam.Role:
        """Lambda's managed policies would let each function write to every log."""
        assumed_by = iam.ServicePrincipal("lambda.amazonaws.com")
        role = iam.Role(self, f"{name.title()}Role", assumed_by=assumed_by)
        log.grant_write(role)
        if self._vpc:
            role.add_to_policy(
                iam.PolicyStatement(
                    actions=NETWORKING,
                    resources=["*"],
                    # Set on calls from the function's code, and not on Lambda's own.
                    conditions={"Null": {"lambda:SourceFunctionArn": "true"}},
                )
            )
        return role

    def _layer(self, name: str) -> lambda_.LayerVersion:
        if name not in self._layers:
            self._layers[name] = lambda_.LayerVersion(
                self,
                f"{name.title()}Layer",
                code=lambda_.Code.from_asset(str(self._build(name))),
                compatible_runtimes=[RUNTIME],
                compatible_architectures=[ARCHITECTURE],
            )
        return self._layers[name]

    def _build(self, name: str) -> Path:
        builders: dict[str, Callable[[], Path]] = {
            "base": lambda: bundling.build_layer("base"),
            "models": lambda: bundling.build_layer("models"),
            "tools": lambda: bundling.build_layer("tools", self._project.requirements),
            "library": bundling.build_library,
            "workflows": lambda: build_workflows(self._project),
            "project": lambda: bundling.build_project(self._project),
        }
        return builders[name]()
