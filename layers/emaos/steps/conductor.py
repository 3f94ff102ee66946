"""Runs the phase that a state machine asks for, and leaves its task token on the batch."""

from emaos.base.deployment import Deployment
from emaos.engine import scheduler
from emaos.engine.batch import Batch
from emaos.engine.invocation import Work, invoke
from emaos.engine.job import StepJob
from emaos.engine.ticket import AwaitChildren, Ticket
from emaos.steps import approval, debate, fan_out, graph, pipeline, plan, supervisor
from emaos.steps.tool import call_tool
from emaos.store.run_store import RunStore


def _await_delegates(job: StepJob) -> str:
    job.ticket.next = job.ticket.then
    if job.record.awaiting:
        raise AwaitChildren
    return job.ticket.then


PHASES: dict[str, Work] = {
    "step.prepare": call_tool,
    "step.await_delegates": _await_delegates,
    "graph.run": graph.run,
    "graph.conclude": graph.conclude,
    "plan.write": plan.write,
    "plan.run": plan.run,
    "plan.conclude": plan.conclude,
    "supervisor.split": supervisor.split,
    "supervisor.delegate": supervisor.delegate,
    "supervisor.review": supervisor.review,
    "supervisor.synthesise": supervisor.synthesise,
    "supervisor.conclude": supervisor.conclude,
    "pipeline.run_stages": pipeline.run_stages,
    "pipeline.hand_over": pipeline.hand_over,
    "pipeline.conclude": pipeline.conclude,
    "fan_out.run": fan_out.run,
    "fan_out.merge": fan_out.merge,
    "debate.argue": debate.argue,
    "debate.adjudicate": debate.adjudicate,
    "debate.conclude": debate.conclude,
    "approval.ask": approval.ask,
}


def conduct(deployment: Deployment, ticket: Ticket, phase: str, token: str | None) -> Ticket:
    ticket = invoke(deployment, ticket, PHASES[phase])
    store = RunStore(deployment, ticket.tenant, ticket.run_id)
    if token and ticket.next == "children" and ticket.batch:
        afterwards = ticket.then if phase.startswith("step.") else "ended"
        waiter = ticket.model_copy(update={"next": afterwards}).model_dump_json()
        if ticket.generation > 1:
            _dismiss_predecessor(Batch.load(store, ticket.batch), ticket)
        scheduler.wake_if_over(Batch.awaited(store, ticket.batch, token, waiter))
        store.announce()
    elif token:
        scheduler.answer_token(store, token, ticket)
    return ticket


def _dismiss_predecessor(batch: Batch, ticket: Ticket) -> None:
    """The execution that this one replaced may still be waiting on the batch."""
    if batch.waiter:
        ended = ticket.model_copy(update={"next": "done"})
        scheduler.answer_token(batch.store, batch.waiter["token"], ended)
