"""What routes share: the router, the caller, and the form of a reply."""

from typing import Annotated

from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response
from aws_lambda_powertools.event_handler.openapi.params import Path, Query
from pydantic import BaseModel

from emaos.base.deployment import own_deployment
from emaos.base.errors import Forbidden
from emaos.entry.http import links
from emaos.service import Caller, Service
from emaos.service.logins import Login

RESPONSE_BYTES = 1_800_000
"""Lambda returns 6 MB at most, and its own escaping can treble a body."""

Reply = Response[str]
RunId = Annotated[str, Path(description="The run's id.")]
AFTER = "The `next` of the page before."
After = Annotated[str | None, Query(description=AFTER, max_length=1000)]

app = APIGatewayRestResolver(enable_validation=True)


def login() -> Login:
    authorizer = app.current_event.raw_event["requestContext"].get("authorizer") or {}
    if not authorizer.get("claims"):
        raise Forbidden("this route needs a login")
    return Login.from_claims(authorizer["claims"])


def service() -> Service:
    """The tenant comes from the verified token, and from nowhere else."""
    caller = login()
    return Service(own_deployment(), caller.tenant, Caller(caller.name, caller.groups))


def reply(body: BaseModel, status: int = 200) -> Reply:
    text = body.model_dump_json()
    if len(data := text.encode()) > RESPONSE_BYTES:
        return redirect(service().blobs.write(data))
    return Response(status, "application/json", text)


def redirect(sha256: str) -> Reply:
    return Response(303, body="", headers={"Location": links.to_get(service(), sha256)})
