"""Starting a step's execution, by an event on the bus."""

import contextlib
import re
import secrets
import time

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest
from emaos.engine.assignment import Assignment
from emaos.engine.ticket import Route, Ticket, WatchTicket
from emaos.store.events import Event, Execution, StepRestarted
from emaos.store.leases import LEASE_SECONDS
from emaos.store.records import StepRecord
from emaos.store.run_store import RunStore

_MACHINES = {"agent": "step", "tool": "step", "steps": "graph", "workflow": "graph"}


def machine_for(kind: str) -> str:
    """A pattern has a state machine of its own name."""
    return _MACHINES.get(kind, kind)


def first_role(record: StepRecord, assignment: Assignment) -> Route:
    if record.stage == "criticise":
        return Route.CRITICISE
    if record.kind == "agent":
        return Route.PLAN if assignment.overrides.plan else Route.EXECUTE
    return Route.PREPARE if record.kind == "tool" else Route.CONDUCT


def ticket_for(store: RunStore, record: StepRecord, route: Route) -> Ticket:
    of_step = record.model_dump(include={"path", "generation", "alive_until"})
    return Ticket(tenant=store.tenant, run_id=store.run_id, next=route, **of_step)


def start_of(store: RunStore, record: StepRecord, assignment: Assignment) -> Execution:
    """What an event must carry to start this generation of the step."""
    # A step that keeps being replaced may only be queueing, so it is given longer.
    record.alive_until = time.time() + LEASE_SECONDS * max(1, record.replacements - 2)
    role = first_role(record, assignment)
    start = Execution(
        machine="step" if role == Route.CRITICISE else machine_for(record.kind),
        # A name is spent for 90 days, and an erased run's id may come again: hence the time.
        name=execution_name(store, record.path, f"{record.generation}@{record.alive_until}"),
        input=ticket_for(store, record, role).model_dump_json(),
    )
    record.execution = f"{start.machine}:{start.name}"
    return start


def restart(store: RunStore, record: StepRecord) -> Event:
    """Fence off the step's execution. Saving the record with this event starts the next."""
    record.generation += 1
    record.awaiting = None
    start = start_of(store, record, store.blobs.load_as(Assignment, record.assignment))
    return StepRestarted(record.path, start=start)


def execution_name(store: RunStore, path: str, generation: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", f"{store.run_id[:28]}-{path[-28:] or 'run'}")
    return f"{readable}-{digest(store.tenant, store.run_id, path, generation)[:20]}"


def start_execution(deployment: Deployment, start: Execution) -> None:
    client = deployment.client("stepfunctions")
    with contextlib.suppress(client.exceptions.ExecutionAlreadyExists):  # A repeated event.
        machine = deployment.resources.machine_prefix + start.machine
        client.start_execution(stateMachineArn=machine, name=start.name, input=start.input)


def start_watchdog(store: RunStore) -> str:
    """Called before the run is saved with the returned id, so no active run is ever without one."""
    watch = WatchTicket(tenant=store.tenant, run_id=store.run_id, id=secrets.token_hex(6))
    name = execution_name(store, "watchdog", watch.id)
    start = Execution(machine="watchdog", name=name, input=watch.model_dump_json())
    start_execution(store.deployment, start)
    return watch.id
