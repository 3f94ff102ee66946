"""One request, from API Gateway's event to its response."""

import base64
import json
import time
from functools import cache
from typing import Any
from urllib.parse import unquote

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.exceptions import NotFoundError
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from aws_lambda_powertools.event_handler.openapi.models import HTTPBearer
from aws_lambda_powertools.utilities.typing import LambdaContext

from emaos.base import xray
from emaos.base.deployment import own_deployment
from emaos.base.encoding import clip, to_json
from emaos.base.errors import NotFound, UserError
from emaos.entry.handling import logger
from emaos.entry.http import memory, runs  # noqa: F401 (they add their routes)
from emaos.entry.http.problems import TooLarge, explained, problem_of, status_of
from emaos.entry.http.routing import Reply, app, reply
from emaos.service.inputs import parse_json

MAX_BODY_BYTES = 4_000_000
_HEADERS = {"Cache-Control": ["no-store"], "X-Content-Type-Options": ["nosniff"]}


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
    seconds = round(time.monotonic() - began, 3)
    logger.info("handled", status=response["statusCode"], seconds=seconds)
    return response


def respond(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    response: dict[str, Any]
    try:
        response = app.resolve({**_with_checked_body(event), "path": _route(event)}, context)
    except UserError as error:
        response = {
            "statusCode": status_of(error),
            "multiValueHeaders": {"Content-Type": ["application/json"]},
            "body": problem_of(error).model_dump_json(),
        }
    return response | {"multiValueHeaders": {**response["multiValueHeaders"], **_HEADERS}}


def _route(event: dict[str, Any]) -> str:
    """The event's own `path` would also hold a custom domain's base path."""
    matched = (event.get("pathParameters") or {}).get("proxy", "")
    return str(event["resource"]).replace("{proxy+}", unquote(matched))


def _with_checked_body(event: dict[str, Any]) -> dict[str, Any]:
    """Every body is JSON, whatever its header says: `curl -d` calls it a form."""
    body = event.get("body") or ""
    data = base64.b64decode(body) if event.get("isBase64Encoded") else body.encode()
    if len(data) > MAX_BODY_BYTES:
        fix = "send large data as a file, through POST /uploads"
        raise TooLarge(f"the body is over {MAX_BODY_BYTES // 10**6} MB", fix=fix, place="body")
    value = parse_json(data, "body") if data else {}
    if not isinstance(value, dict):
        raise UserError("the body is not a JSON object", fix="send {…}", place="body")
    bare = {"headers": {}, "multiValueHeaders": {}, "isBase64Encoded": False}
    return {**event, **bare, "body": to_json(value)}


@app.exception_handler(UserError)  # type: ignore[untyped-decorator]
def _refuse(error: UserError) -> Reply:
    return reply(problem_of(error), status_of(error))


@app.exception_handler(RequestValidationError)  # type: ignore[untyped-decorator]
def _refuse_invalid(invalid: RequestValidationError) -> Any:
    return _refuse(explained(invalid))


@app.exception_handler(NotFoundError)  # type: ignore[untyped-decorator]
def _refuse_route(_: NotFoundError) -> Any:
    method, path = app.current_event.http_method, app.current_event.path
    routes = [*app._static_routes, *app._dynamic_routes]
    allowed = ", ".join(route.method for route in routes if route.rule.match(path))
    fix = f"use {allowed}" if allowed else "GET /openapi.json lists the routes"
    missing = NotFound(f"there is no route {method} {clip(path, 200)}", fix=fix)
    if not allowed:
        return _refuse(missing)
    body = problem_of(missing).model_dump_json()
    return Response(405, "application/json", body, {"Allow": allowed})


@app.get("/.well-known/jwks.json", include_in_schema=False)
def _key_set() -> Reply:
    from emaos.toolhost.issuer import key_set

    return Response(200, "application/json", to_json(key_set(own_deployment())))


@app.get("/openapi.json", include_in_schema=False)
def _description() -> Reply:
    return Response(200, "application/json", openapi())


@cache
def openapi() -> str:
    document = json.loads(
        app.get_openapi_json_schema(
            title="emaos",
            version="1",
            description="Start and follow runs. Send `Authorization: Bearer ACCESS_TOKEN`.",
            security_schemes={"cognito": HTTPBearer(bearerFormat="JWT")},
            security=[{"cognito": []}],
        )
    )
    document["servers"] = [{"url": "."}]
    # Powertools describes its own 422, which `_refuse_invalid` replaces.
    for operation in (each for path in document["paths"].values() for each in path.values()):
        operation["responses"].pop("422", None)
    for name in ("ValidationError", "HTTPValidationError"):
        document["components"]["schemas"].pop(name, None)
    return to_json(document)
