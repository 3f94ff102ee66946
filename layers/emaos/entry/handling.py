"""What every handler does around its work: parse, trace, log one line, return JSON."""

import time
from collections.abc import Callable
from typing import Any, get_type_hints

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import AliasPath, BaseModel, Field, TypeAdapter

from emaos.base import xray
from emaos.base.deployment import Deployment, own_deployment
from emaos.base.environment import environment

Handler = Callable[[dict[str, Any], LambdaContext], Any]

_LOGGED = ("tenant", "run_id", "path", "generation", "next")

logger = Logger(service="emaos")


class Notice(BaseModel):
    """An event on the bus, about a run."""

    tenant: str = Field(validation_alias=AliasPath("detail", "tenant"))
    run_id: str = Field(validation_alias=AliasPath("detail", "run_id"))


def handles(work: Callable[[Deployment, Any], BaseModel | None]) -> Handler:
    """The event is parsed as the type of the function's second parameter."""
    _, event_type, _ = get_type_hints(work).values()
    parser = TypeAdapter(event_type)

    @logger.inject_lambda_context(clear_state=True)
    def handler(payload: dict[str, Any], context: LambdaContext) -> Any:
        began, event = time.monotonic(), parser.validate_python(payload)
        about = {key: getattr(getattr(event, "ticket", event), key, None) for key in _LOGGED}
        logger.append_keys(**about)
        name = getattr(event, "phase", None) or environment().function
        with xray.span(name, run_id=about["run_id"], tenant=about["tenant"], step=about["path"]):
            result = work(own_deployment(), event)
        logger.info("handled", seconds=round(time.monotonic() - began, 3))
        return result and result.model_dump(mode="json")

    return handler
