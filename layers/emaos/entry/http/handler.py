"""Answers API Gateway, and logs one line for each request."""

import time
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from emaos.base import xray
from emaos.entry.handling import logger
from emaos.entry.http.api import respond


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    began, request = time.monotonic(), event["requestContext"]
    logger.append_keys(
        method=event["httpMethod"],
        path=event["path"],
        source=request["identity"]["sourceIp"],
        subject=(request.get("authorizer") or {}).get("claims", {}).get("sub"),
    )
    with xray.span("api"):
        response = respond(event, context)
    logger.info(
        "handled", status=response["statusCode"], seconds=round(time.monotonic() - began, 3)
    )
    return response
