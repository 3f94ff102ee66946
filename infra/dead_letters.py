"""One queue for each event that a rule could not deliver, or that its function gave up on."""

from aws_cdk import Duration
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from .target import Target


class DeadLetters(Construct):
    def __init__(self, scope: Construct, id_: str, *, target: Target) -> None:
        super().__init__(scope, id_)
        self.queue = sqs.Queue(
            self,
            "Queue",
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=target.has_tls,
            retention_period=Duration.days(14),
        )
