"""Runs the phase that a state machine asks for, and leaves its task token on the batch."""

from emaos.base.deployment import Deployment
from emaos.engine import scheduler
from emaos.engine.batch import Batch
from emaos.engine.invocation import invoke
from emaos.engine.ticket import Route, Ticket
from emaos.steps import KINDS
from emaos.store.batches import BatchStore
from emaos.store.run_store import RunStore

PHASES = {kind.name_of(phase.work): phase.work for kind in KINDS for phase in kind.phases}


def conduct(deployment: Deployment, ticket: Ticket, phase: str, token: str | None) -> Ticket:
    ticket = invoke(deployment, ticket, PHASES[phase])
    store = RunStore(deployment, ticket.tenant, ticket.run_id)
    if token and ticket.next == Route.CHILDREN and ticket.batch:
        afterwards = ticket.then if phase.startswith("step.") else Route.ENDED
        waiter = ticket.model_copy(update={"next": afterwards}).model_dump_json()
        if ticket.generation > 1:
            _dismiss_predecessor(Batch.load(store, ticket.batch), ticket)
        awaited = BatchStore(store).set_waiter(ticket.batch, token, waiter)
        scheduler.wake_if_over(Batch(store, awaited))
        store.announce()
    elif token:
        scheduler.answer_token(store, token, ticket)
    return ticket


def _dismiss_predecessor(batch: Batch, ticket: Ticket) -> None:
    """The execution that this one replaced may still be waiting on the batch."""
    if batch.row.waiter:
        ended = ticket.model_copy(update={"next": Route.DONE})
        scheduler.answer_token(batch.store, batch.row.waiter["token"], ended)
