"""A dashboard, and alarms that go to one topic."""

from collections.abc import Iterable, Mapping

from aws_cdk import Aws, Duration
from aws_cdk import aws_apigateway as apigateway
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from emaos.store.metrics import DIMENSION, NAMESPACE

from .state_machine import Machine

REFUSALS = 50
"""In five minutes. A few are ordinary: they are how a run finds the account's quota."""


class Monitoring(Construct):
    """Covers the machines, queues and APIs that its scope holds by now."""

    def __init__(
        self, scope: Construct, id_: str, *, name: str, functions: Mapping[str, lambda_.Function]
    ) -> None:
        super().__init__(scope, id_)
        parts = scope.node.find_all()
        self._name, self._functions = name, functions
        self._machines = {p.node.id: p.machine for p in parts if isinstance(p, Machine)}
        self._apis = [part for part in parts if isinstance(part, apigateway.RestApiBase)]
        self._queues = {
            part.node.path.removeprefix(f"{scope.node.path}/"): part
            for part in parts
            if isinstance(part, sqs.Queue)
        }
        self.topic = self._add_topic()
        self._alarms: list[cloudwatch.Alarm] = []
        self._add_alarms()
        self.dashboard = self._add_dashboard()

    def _add_topic(self) -> sns.Topic:
        topic = sns.Topic(self, "Alarms", enforce_ssl=True)
        # A policy of its own replaces the default one, which is what lets alarms publish.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
            )
        )
        return topic

    def _add_alarms(self) -> None:
        alarm, own = self._alarm, self._own
        alarm("RunsFailed", own("RunsFailed"), "A run failed: `emaos list --status failed`.")
        alarm("WorkersReplaced", own("WorkersReplaced"), "A step lost its worker or its event.")
        alarm("ModelRefusals", own("ModelRefusals"), "Bedrock refuses: `emaos doctor`.", REFUSALS)
        throttles = lambda_.Function.metric_all_throttles()
        alarm("Throttles", throttles, "The account is out of Lambda concurrency: `emaos doctor`.")
        for name, function in self._functions.items():
            alarm(
                f"{name.title()}Errors", function.metric_errors(), f"{name} crashed: see its log."
            )
        for api in self._apis:
            alarm(f"{api.node.id}ServerErrors", api.metric_server_error(), "The API answered 5xx.")
        for name, queue in self._queues.items():
            if not queue.dead_letter_queue:  # So it is one.
                waiting = queue.metric_approximate_number_of_messages_visible()
                alarm(name.replace("/", ""), waiting, f"Events were given up, and wait in {name}.")

    def _alarm(self, id_: str, metric: cloudwatch.Metric, meaning: str, threshold: int = 1) -> None:
        alarm = cloudwatch.Alarm(
            self,
            id_,
            metric=metric,
            alarm_description=meaning,
            threshold=threshold,
            evaluation_periods=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )
        alarm.add_alarm_action(actions.SnsAction(self.topic))
        self._alarms.append(alarm)

    def _add_dashboard(self) -> cloudwatch.Dashboard:
        own, functions, machines = self._own, self._functions.items(), self._machines.items()
        graphs: dict[str, Iterable[cloudwatch.Metric]] = {
            "Runs": map(own, ("RunsComplete", "RunsPartial", "RunsFailed")),
            "Steps": map(own, ("StepsAccepted", "StepsRejected", "StepsFailed", "WorkersReplaced")),
            "Dollars spent on models": [own("Dollars")],
            "Model calls": map(own, ("ModelCalls", "ModelRefusals")),
            "Tokens": map(own, ("InputTokens", "OutputTokens")),
            "Seconds for a model call, p95": [own("ModelSeconds", "p95")],
            "Function errors": (f.metric_errors(label=name) for name, f in functions),
            "Function throttles": (f.metric_throttles(label=name) for name, f in functions),
            "Failed executions": (m.metric_failed(label=name) for name, m in machines),
            "Throttled transitions": (m.metric_throttled(label=name) for name, m in machines),
            "Messages waiting": (
                queue.metric_approximate_number_of_messages_visible(label=name)
                for name, queue in self._queues.items()
            ),
            "API requests and errors": (
                metric
                for api in self._apis
                for metric in (api.metric_count(), api.metric_server_error())
            ),
        }
        status = cloudwatch.AlarmStatusWidget(title="Alarms", alarms=self._alarms, width=24)
        widgets = [
            cloudwatch.GraphWidget(title=title, left=list(metrics), width=8)
            for title, metrics in graphs.items()
        ]
        return cloudwatch.Dashboard(
            self,
            "Dashboard",
            dashboard_name=f"{self._name}-{Aws.REGION}",  # Dashboards belong to no region.
            widgets=[[status], widgets],
        )

    def _own(self, name: str, statistic: str = "Sum") -> cloudwatch.Metric:
        return cloudwatch.Metric(
            namespace=NAMESPACE,
            metric_name=name,
            dimensions_map={DIMENSION: self._name},
            statistic=statistic,
            period=Duration.minutes(5),
        )
