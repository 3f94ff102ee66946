from typing import Literal

from pydantic import BaseModel

import emaos.steps  # noqa: F401 (it adds the patterns to the format)
from emaos.base.deployment import Deployment
from emaos.engine.ticket import Ticket
from emaos.entry.handling import handles
from emaos.memory.entries import SearchRequest
from emaos.memory.learning import catch_up
from emaos.memory.recalling import recall
from emaos.memory.searching import serve


class Recall(BaseModel):
    """From the step machine."""

    operation: Literal["recall"] = "recall"
    ticket: Ticket


class Search(BaseModel):
    """From the command line and Python."""

    operation: Literal["search"]
    request: SearchRequest


class Learn(BaseModel):
    """From the bus, when a step has ended."""

    operation: Literal["learn"]
    tenant: str
    run_id: str


@handles
def handler(deployment: Deployment, event: Recall | Search | Learn) -> BaseModel | None:
    match event:
        case Recall():
            return recall(deployment, event.ticket)
        case Search():
            return serve(deployment, event.request)
        case Learn():
            catch_up(deployment, event.tenant, event.run_id)
            return None
