"""All of emaos, as one construct."""

import re
from typing import Any

from aws_cdk import Aws, CfnOutput, Duration, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from emaos.base.deployment import OUTPUT_PREFIX
from emaos.base.errors import UserError
from emaos.project import Project
from emaos.service.memory import function_name
from emaos.store.bus import SOURCE
from emaos.store.events import AuditRequested, RunFinished, RunWaiting

from .api import Api
from .compute import Compute
from .dead_letters import DeadLetters
from .encryption import encrypt
from .exemptions import acknowledge
from .identity import Identity
from .machines import MACHINES
from .memory import configure_memory
from .monitoring import Monitoring
from .permissions import Permissions
from .sandbox import add_sandbox
from .state_machine import Machine
from .storage import Storage
from .target import AWS, Target
from .triggers import TRIGGER_SECONDS, Inbox

STATUS_CHANGE = "Step Functions Execution Status Change"


class Emaos(Construct):
    """One to a stack. `name`, by default the stack's, starts the names of its resources."""

    def __init__(
        self,
        scope: Construct,
        id_: str,
        *,
        project: Project,
        name: str | None = None,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        encryption_key: kms.IKey | None = None,
        permissions_boundary: iam.IManagedPolicy | None = None,
        output_prefix: str = OUTPUT_PREFIX,
        target: Target = AWS,
    ) -> None:
        super().__init__(scope, id_)
        stack = Stack.of(self)
        name = checked_name(name or stack.stack_name)
        self._output_prefix = output_prefix
        # Functions start machines that invoke them. Knowing the names beforehand avoids the cycle.
        self._machines = (
            f"arn:{Aws.PARTITION}:states:{Aws.REGION}:{Aws.ACCOUNT_ID}:stateMachine:{name}-"
        )
        self.storage = Storage(self, "Storage", target=target)
        self.bus = events.EventBus(self, "Bus", event_bus_name=f"{name}-bus")
        self.dead_letters = DeadLetters(self, "DeadLetters", target=target).queue
        self.identity = Identity(self, "Identity")
        self.inbox = Inbox(self, "Inbox", bucket=self.storage.bucket, bus=self.bus, target=target)
        self.resources = stack.to_json_string(
            {
                "name": name,
                "bucket": self.storage.bucket.bucket_name,
                "bus": self.bus.event_bus_name,
                "signing_key": self.storage.signing_key.key_id,
                "machine_prefix": self._machines,
                "inbox_queue": self.inbox.queue.queue_url,
                **self.identity.resources,
                **{f"{key}_table": table.table_name for key, table in self.storage.tables.items()},
            }
        )
        self._compute = Compute(
            self,
            "Functions",
            project=project,
            target=target,
            resources=self.resources,
            vpc=vpc,
            vpc_subnets=vpc_subnets,
        )
        self._may = Permissions(self.storage, self.bus, name, self._machines, project.settings)
        self._add_functions()
        add_sandbox(self, self._compute.functions["tools"], target)
        self._add_memory(project, name)
        self.api = self._add_entrances(name)
        for kind, definition in MACHINES.items():
            Machine(
                self,
                kind,
                name=f"{name}-{kind}",
                definition=definition,
                functions=self._compute.functions,
            )
        self._add_rules()
        if project.settings.retention_days or target.serves_any_project:
            self._add_retention(project.settings.retention_days)
        if project.settings.otlp or target.serves_any_project:
            self._add_exporter(target)

        # What follows covers all that was added above.
        self.alarms = self._add_monitoring(name) if target.is_monitored else None
        if encryption_key:
            encrypt(self, encryption_key)
        if permissions_boundary:
            iam.PermissionsBoundary.of(self).apply(permissions_boundary)
        acknowledge(self, public=[*self.api.public])
        self._output("Resources", self.resources)
        self._output("ProjectDigest", f"{project.digest}-{project.builtin_digest}")
        self._output("ApiUrl", self.api.url)
        self._output("BucketName", self.storage.bucket.bucket_name)
        self._output("Next", f"emaos doctor --stack {stack.stack_name} --region {Aws.REGION}")

    @property
    def tools(self) -> lambda_.Function:
        """Runs the project's tools. To give them access: `table.grant_read_data(emaos.tools)`."""
        return self._compute.functions["tools"]

    def _output(self, key: str, value: str) -> None:
        CfnOutput(self, f"{key}Output", key=self._output_prefix + key, value=value)

    def _add_monitoring(self, name: str) -> sns.Topic:
        monitoring = Monitoring(self, "Monitoring", name=name, functions=self._compute.functions)
        self._output("Dashboard", monitoring.dashboard.dashboard_name)
        self._output("AlarmTopic", monitoring.topic.topic_arn)
        return monitoring.topic

    def _add_functions(self) -> None:
        add, may = self._compute.add, self._may
        for role in ("planner", "executor", "critic"):
            may.move_steps(function := add(role, layers=["models"]))
            may.call_models(function)
            if role != "critic":
                may.tables(function, delegation=("GetItem", "PutItem"), calls=("UpdateItem",))
        may.move_steps(add("conductor"))
        may.move_steps(add("watchdog", dead_letters=self.dead_letters))
        may.run_tools(add("tools", layers=["tools", "project"]))
        dispatcher = add("dispatcher", seconds=30, dead_letters=self.dead_letters)
        may.start(dispatcher, *(kind for kind in MACHINES if kind != "watchdog"))
        may.seal(add("sealer", dead_letters=self.dead_letters))

    def _add_memory(self, project: Project, name: str) -> None:
        memory = self._compute.add("memory", layers=["models"], dead_letters=self.dead_letters)
        for function in (memory, self._compute.add("memory_api", layers=["models"], seconds=29)):
            configure_memory(function, self._may, project)
        # Clients find it by this name, since its own environment could not hold a generated one.
        resource = memory.node.default_child
        assert isinstance(resource, lambda_.CfnFunction)
        resource.function_name = function_name(name)
        about = {
            key: events.EventField.from_path(f"$.detail.{key}") for key in ("tenant", "run_id")
        }
        learn = events.RuleTargetInput.from_object({"operation": "learn", **about})
        self._rule("memory", self.bus, learn, source=[SOURCE], detail={"memory": [True]})

    def _add_entrances(self, name: str) -> Api:
        add, may = self._compute.add, self._may
        tools = self._compute.functions["tools"]
        self.identity.issue_tokens(add("issuer", seconds=10), to=tools, may=may)
        may.serve_inbox(trigger := add("trigger", layers=["workflows"], seconds=TRIGGER_SECONDS))
        self.inbox.feed(trigger)
        may.serve_api(api := add("api", layers=["workflows"], seconds=29))
        memory = self._compute.functions["memory_api"]
        return Api(self, "Api", name=name, function=api, memory=memory, identity=self.identity)

    def _add_rules(self) -> None:
        self._rule(
            "dispatcher", self.bus, source=[SOURCE], detail={"start": {"name": [{"exists": True}]}}
        )
        self._rule(
            "sealer",
            self.bus,
            source=[SOURCE],
            detail_type=[RunFinished.type, RunWaiting.type, AuditRequested.type],
        )
        ours = [self._machines + kind for kind in MACHINES]
        lost = {"status": ["FAILED", "TIMED_OUT", "ABORTED"], "stateMachineArn": ours}
        self._rule(
            "watchdog", None, source=["aws.states"], detail_type=[STATUS_CHANGE], detail=lost
        )

    def _rule(
        self,
        name: str,
        bus: events.IEventBus | None,
        event: events.RuleTargetInput | None = None,
        **pattern: Any,
    ) -> None:
        function = self._compute.functions[name]
        events.Rule(
            self,
            f"To{name.title()}",
            event_bus=bus,
            event_pattern=events.EventPattern(**pattern),
            targets=[
                targets.LambdaFunction(function, event=event, dead_letter_queue=self.dead_letters)
            ],
        )

    def _add_exporter(self, target: Target) -> None:
        exporter = self._compute.add(
            "exporter", layers=["models", "project"], dead_letters=self.dead_letters
        )
        self._may.export(exporter, any_secret=target.serves_any_project)
        self._rule("exporter", self.bus, source=[SOURCE], detail_type=[RunFinished.type])

    def _add_retention(self, days: int | None) -> None:
        self._may.prune(janitor := self._compute.add("janitor", dead_letters=self.dead_letters))
        if days:
            event = events.RuleTargetInput.from_object({"days": days})
            target = targets.LambdaFunction(
                janitor, event=event, dead_letter_queue=self.dead_letters
            )
            daily = events.Schedule.rate(Duration.days(1))
            events.Rule(self, "Daily", schedule=daily, targets=[target])


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,59}", name):
        raise UserError(
            f"'{name}' cannot name a deployment",
            fix="give the stack, or Emaos(name=…), up to 60 letters, digits and hyphens",
        )
    return name
