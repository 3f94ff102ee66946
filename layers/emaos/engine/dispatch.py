"""Starting a step's execution, by an event on the bus."""

import contextlib
import re
import secrets
import time
from typing import Any

from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest
from emaos.engine.assignment import Assignment
from emaos.engine.ticket import Ticket, WatchTicket
from emaos.store.events import Event
from emaos.store.leases import LEASE_SECONDS
from emaos.store.records import StepRecord
from emaos.store.run_store import RunStore

_MACHINES = {"agent": "step", "tool": "step", "steps": "graph", "workflow": "graph"}


class Execution(BaseModel):
    machine: str
    name: str
    input: str


def first_role(record: StepRecord, assignment: Assignment) -> str:
    if record.stage == "criticise":
        return "criticise"
    if record.kind == "agent":
        return "plan" if assignment.overrides.plan else "execute"
    return "prepare" if record.kind == "tool" else "conduct"


def ticket_for(store: RunStore, record: StepRecord, route: str) -> Ticket:
    return Ticket(
        tenant=store.tenant,
        run_id=store.run_id,
        path=record.path,
        generation=record.generation,
        next=route,
        alive_until=record.alive_until,
    )


def start_of(store: RunStore, record: StepRecord, assignment: Assignment) -> dict[str, Any]:
    """What an event must carry to start this generation of the step."""
    # A step that keeps being replaced may only be queueing, so it is given longer.
    record.alive_until = time.time() + LEASE_SECONDS * max(1, record.replacements - 2)
    role = first_role(record, assignment)
    start = Execution(
        machine="step" if role == "criticise" else _MACHINES.get(record.kind, record.kind),
        # A name is spent for 90 days, and an erased run's id may come again: hence the time.
        name=execution_name(store, record.path, f"{record.generation}@{record.alive_until}"),
        input=ticket_for(store, record, role).model_dump_json(),
    )
    record.execution = f"{start.machine}:{start.name}"
    return start.model_dump()


def restart(store: RunStore, record: StepRecord) -> Event:
    """Fence off the step's execution. Saving the record with this event starts the next."""
    record.generation += 1
    record.awaiting = None
    start = start_of(store, record, store.blobs.load_as(Assignment, record.assignment))
    return Event("step.restarted", record.path, {"start": start}, audited=False)


def execution_name(store: RunStore, path: str, generation: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", f"{store.run_id[:28]}-{path[-28:] or 'run'}")
    return f"{readable}-{digest(store.tenant, store.run_id, path, generation)[:20]}"


def start_execution(deployment: Deployment, start: Execution) -> None:
    client = deployment.client("stepfunctions")
    with contextlib.suppress(client.exceptions.ExecutionAlreadyExists):  # A repeated event.
        client.start_execution(
            stateMachineArn=deployment.resources.machine_prefix + start.machine,
            name=start.name,
            input=start.input,
        )


def start_watchdog(store: RunStore) -> str:
    """Called before the run is saved with the returned id, so no active run is ever without one."""
    watch = WatchTicket(tenant=store.tenant, run_id=store.run_id, id=secrets.token_hex(6))
    name = execution_name(store, "watchdog", watch.id)
    start = Execution(machine="watchdog", name=name, input=watch.model_dump_json())
    start_execution(store.deployment, start)
    return watch.id
