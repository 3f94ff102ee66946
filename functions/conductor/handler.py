from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.engine.ticket import Ticket
from emaos.entry.handling import handles
from emaos.steps.conductor import conduct


class PhaseCall(BaseModel):
    ticket: Ticket
    phase: str
    token: str | None = None


@handles
def handler(deployment: Deployment, event: PhaseCall) -> Ticket:
    return conduct(deployment, event.ticket, event.phase, event.token)
