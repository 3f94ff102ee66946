from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.engine.ticket import Ticket
from emaos.entry.handling import Notice, handles
from emaos.entry.http.handler import handler as _on_http
from emaos.memory.learning import catch_up
from emaos.memory.recalling import recall
from emaos.memory.searching import serve
from emaos.service.memory import SearchReply, SearchRequest


class Question(BaseModel):
    """From the step machine, or from the command line."""

    ticket: Ticket | None = None
    request: SearchRequest | None = None


@handles(Question)
def _on_question(deployment: Deployment, question: Question) -> Ticket | SearchReply | None:
    if question.ticket:
        return recall(deployment, question.ticket)
    return serve(deployment, question.request) if question.request else None


@handles(Notice)
def _on_step_event(deployment: Deployment, event: Notice) -> None:
    catch_up(deployment, event.tenant, event.run_id)


def handler(event: dict[str, Any], context: LambdaContext) -> Any:
    if "httpMethod" in event:
        return _on_http(event, context)
    return (_on_step_event if "detail" in event else _on_question)(event, context)
