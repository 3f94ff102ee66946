from pydantic import AliasPath, BaseModel, Field

from emaos.base.deployment import Deployment
from emaos.engine.dispatch import start_execution
from emaos.entry.handling import handles
from emaos.store.events import Execution


class Ready(BaseModel):
    start: Execution = Field(validation_alias=AliasPath("detail", "start"))


@handles
def handler(deployment: Deployment, event: Ready) -> None:
    start_execution(deployment, event.start)
