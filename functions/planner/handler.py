from emaos.base.deployment import Deployment
from emaos.engine.invocation import invoke
from emaos.engine.ticket import Ticket
from emaos.entry.handling import handles
from emaos.steps.agent.planner import plan


@handles
def handler(deployment: Deployment, ticket: Ticket) -> Ticket:
    return invoke(deployment, ticket, plan)
