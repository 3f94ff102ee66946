"""What the trigger's SQS queue carries: events from the two buses, and its own reminders."""

from pydantic import BaseModel, ConfigDict, Field

from emaos.base.deployment import Deployment


class Object(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    key: str
    version: str | None = Field(None, validation_alias="version-id")
    sequencer: str = ""


class Arrived(BaseModel):
    object: Object


class Stopped(BaseModel):
    """A run has ended or is waiting. A reminder asks whether it has, in case the event was lost."""

    tenant: str
    run_id: str
    is_reminder: bool = False


class QueueMessage(BaseModel):
    detail: Arrived | Stopped


def send(deployment: Deployment, detail: Arrived | Stopped, seconds: int = 0) -> None:
    queue, body = deployment.resources.inbox_queue, QueueMessage(detail=detail).model_dump_json()
    deployment.client("sqs").send_message(QueueUrl=queue, MessageBody=body, DelaySeconds=seconds)
