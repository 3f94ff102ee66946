"""The inbox: events about uploads and their runs wait in a queue for one function."""

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from emaos.store.bus import SOURCE
from emaos.store.events import RunFinished, RunWaiting
from emaos.store.inbox import INBOX, RUN_PREFIX

from .target import Target

TRIGGER_SECONDS = 60
"""The function's time limit."""


class Inbox(Construct):
    def __init__(
        self,
        scope: Construct,
        id_: str,
        *,
        bucket: s3.Bucket,
        bus: events.IEventBus,
        target: Target,
    ) -> None:
        super().__init__(scope, id_)
        self.dead_letters = self._queue("DeadLetters", target, None)
        retries = sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=20)
        self.queue = self._queue("Queue", target, retries)

        # The bucket's own `event_bridge_enabled` would add a custom resource and its function.
        declared = bucket.node.default_child
        assert isinstance(declared, s3.CfnBucket)
        declared.add_property_override(
            "NotificationConfiguration.EventBridgeConfiguration.EventBridgeEnabled", True
        )
        uploaded = events.EventPattern(
            source=["aws.s3"],
            detail_type=["Object Created"],
            detail={
                "bucket": {"name": [bucket.bucket_name]},
                "object": {"key": [{"prefix": INBOX}]},
            },
        )
        stopped = events.EventPattern(
            source=[SOURCE],
            detail_type=[RunFinished.type, RunWaiting.type],
            detail={"run_id": [{"prefix": RUN_PREFIX}]},
        )
        to_queue = [targets.SqsQueue(self.queue, dead_letter_queue=self.dead_letters)]
        events.Rule(self, "Uploaded", event_pattern=uploaded, targets=to_queue)
        events.Rule(self, "Stopped", event_bus=bus, event_pattern=stopped, targets=to_queue)

    def feed(self, function: lambda_.Function) -> None:
        self.queue.grant(
            function,
            *("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"),
            "sqs:SendMessage",
        )
        # A run's reminder is sent again each minute, which Lambda would stop as a runaway loop.
        declared = function.node.default_child
        assert isinstance(declared, lambda_.CfnFunction)
        declared.recursive_loop = "Allow"
        function.add_event_source_mapping(
            "Inbox", event_source_arn=self.queue.queue_arn, batch_size=1, max_concurrency=4
        )

    def _queue(self, id_: str, target: Target, retries: sqs.DeadLetterQueue | None) -> sqs.Queue:
        return sqs.Queue(
            self,
            id_,
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=target.has_tls,
            retention_period=Duration.days(14),
            visibility_timeout=Duration.seconds(2 * TRIGGER_SECONDS),
            dead_letter_queue=retries,
        )
