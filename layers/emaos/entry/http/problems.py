"""How errors look over HTTP."""

from typing import Any

from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from aws_lambda_powertools.event_handler.openapi.types import OpenAPIResponse

from emaos.base.encoding import clip
from emaos.base.errors import Conflict, Forbidden, NotFound, UserError
from emaos.entry.http.bodies import Problem


class TooLarge(UserError):
    """The request's body is over the limit."""


_STATUSES = {Forbidden: 403, NotFound: 404, Conflict: 409, TooLarge: 413}
_MEANINGS = {
    400: "The request, or the workflow's input, is wrong.",
    401: "There is no valid access token.",
    403: "This login lacks the right.",
    404: "This tenant has no such workflow, run, step or file.",
    409: "The run or step is not in a state that allows this.",
    413: "The body is too large.",
    429: "Too many requests. Try again shortly.",
}


def status_of(error: UserError) -> int:
    return _STATUSES.get(type(error), 400)


def problem_of(error: UserError) -> Problem:
    return Problem(message=error.cause, fix=error.fix, place=error.place)


def explained(invalid: RequestValidationError) -> UserError:
    errors = invalid.errors()[:5]
    places = [clip(".".join(map(str, error["loc"])), 100) for error in errors]
    cause = "; ".join(f"{place}: {e['msg']}" for place, e in zip(places, errors, strict=True))
    return UserError(cause, fix="GET /openapi.json describes each request", place=places[0])


def documented(status: int, description: str, model: Any = None) -> dict[int, OpenAPIResponse]:
    """A route's own response, and the errors of every route."""
    errors = {code: _response(meaning, Problem) for code, meaning in _MEANINGS.items()}
    return {status: _response(description, model), **errors}


def _response(description: str, model: Any) -> OpenAPIResponse:
    if model is None:
        return {"description": description}
    return {"description": description, "content": {"application/json": {"model": model}}}
