"""What every handler does around its work: parse, trace, log one line, return JSON."""

import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.parser import event_parser
from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import AliasPath, BaseModel, Field

from emaos.base import xray
from emaos.base.deployment import Deployment, own_deployment

E = TypeVar("E", bound=BaseModel)
Handler = Callable[[dict[str, Any], LambdaContext], Any]

_LOGGED = ("tenant", "run_id", "path", "generation", "next")

logger = Logger(service="emaos")


class Notice(BaseModel):
    """An event on the bus, about a run."""

    tenant: str = Field(validation_alias=AliasPath("detail", "tenant"))
    run_id: str = Field(validation_alias=AliasPath("detail", "run_id"))


def handles(model: type[E]) -> Callable[[Callable[[Deployment, E], BaseModel | None]], Handler]:
    def decorate(work: Callable[[Deployment, E], BaseModel | None]) -> Handler:
        @logger.inject_lambda_context(clear_state=True)
        @event_parser(model=model)
        def handler(event: E, context: LambdaContext) -> Any:
            began, subject = time.monotonic(), getattr(event, "ticket", event)
            about = {key: getattr(subject, key, None) for key in _LOGGED}
            logger.append_keys(**about)
            name = getattr(event, "phase", None) or os.environ.get("EMAOS_FUNCTION", "handler")
            with xray.span(
                name, run_id=about["run_id"], tenant=about["tenant"], step=about["path"]
            ):
                result = work(own_deployment(), event)
            logger.info("handled", seconds=round(time.monotonic() - began, 3))
            return result and result.model_dump(mode="json")

        parsing: Handler = handler
        return parsing

    return decorate
