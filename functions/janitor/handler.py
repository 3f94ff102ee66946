from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.entry.handling import handles
from emaos.service.housekeeping import prune


class Retention(BaseModel):
    days: int


@handles
def handler(deployment: Deployment, event: Retention) -> None:
    prune(deployment, event.days)
