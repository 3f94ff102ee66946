from typing import Any

from pydantic import BaseModel

import emaos.steps  # noqa: F401 (it adds the patterns to the format)
from emaos.base.deployment import Deployment
from emaos.engine.ticket import WatchTicket
from emaos.engine.watchdog import on_execution_lost, patrol
from emaos.entry.handling import handles


class Alert(BaseModel):
    ticket: WatchTicket | None = None
    detail: dict[str, Any] = {}
    """From Step Functions, about an execution that failed, timed out or was stopped."""


@handles
def handler(deployment: Deployment, event: Alert) -> WatchTicket | None:
    if event.ticket:
        return patrol(deployment, event.ticket)
    on_execution_lost(deployment, event.detail)
    return None
