from emaos.base.deployment import Deployment
from emaos.engine.ticket import Ticket
from emaos.entry.handling import handles
from emaos.toolhost.runner import run_calls
from emaos.toolhost.secrets import redact_output

redact_output()


@handles
def handler(deployment: Deployment, ticket: Ticket) -> Ticket:
    return run_calls(deployment, ticket)
