from pydantic import BaseModel, Json

from emaos.base.deployment import Deployment
from emaos.entry.handling import handles
from emaos.entry.inbox.messages import QueueMessage
from emaos.entry.inbox.uploads import handle


class Record(BaseModel):
    body: Json[QueueMessage]


class Delivery(BaseModel):
    Records: list[Record]


@handles
def handler(deployment: Deployment, batch: Delivery) -> None:
    for record in batch.Records:
        handle(deployment, record.body.detail)
