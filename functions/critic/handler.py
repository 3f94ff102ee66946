from emaos.base.deployment import Deployment
from emaos.engine.invocation import invoke
from emaos.engine.ticket import Ticket
from emaos.entry.handling import handles
from emaos.steps.agent.critic import criticise


@handles
def handler(deployment: Deployment, ticket: Ticket) -> Ticket:
    return invoke(deployment, ticket, criticise)
