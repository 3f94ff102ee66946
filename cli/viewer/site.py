"""What every page needs: the stack, the templates, and a helpful page when something is wrong."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from botocore.exceptions import BotoCoreError, ClientError
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from emaos.base.errors import Conflict, Forbidden, NotFound, UserError
from emaos.client import Client
from emaos.documents.files import is_file
from emaos.service import Service
from emaos.service.inputs import MAX_INPUT_BYTES
from emaos.spec.format import MAX_ITEMS

from . import forms, text


class StackDown(UserError):
    pass


class Site:
    def __init__(self, client: Client, base: str) -> None:
        self.client, self._base = client, base
        self._templates = Environment(
            loader=PackageLoader("emaos_cli.viewer"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= text.FILTERS
        self._templates.tests |= {"file": is_file, "table": text.is_table}
        self._templates.globals |= {"url": self.url, "client": client, "forms": forms}

    def service(self) -> Service:
        """Unlike a command, a page that is merely open must not start the local stack."""
        if not self.client.stack:
            from emaos_local.stack import status

            if not status()["running"]:
                cause = "Your runs are kept. This page comes back by itself once the stack is up."
                raise StackDown(cause, fix="run `emaos up` in your project's folder")
        return self.client.service()

    def url(self, *parts: object, **query: object) -> str:
        path = "/".join(quote(str(part), safe="") for part in parts)
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self._base}/{path}" + (f"?{urlencode(given)}" if given else "")

    def page(self, template: str, http_status: int = 200, /, **values: Any) -> HTMLResponse:
        html = self._templates.get_template(f"{template}.html").render(values)
        return HTMLResponse(html.encode(errors="replace"), http_status)


def page(path: str, show: Callable[..., Response]) -> Route:
    """`show` takes the site, the query and the path's parameters."""

    def endpoint(request: Request) -> Response:
        return show(request.app.state.site, request.query_params, **request.path_params)

    return Route(path, endpoint)


def action(path: str, act: Callable[..., dict[str, str]]) -> Route:
    """`act` takes the site, the form and the path's parameters, and says where to go next."""

    async def endpoint(request: Request) -> Response:
        site: Site = request.app.state.site
        async with request.form(max_files=MAX_ITEMS, max_part_size=MAX_INPUT_BYTES) as form:
            await run_in_threadpool(site.service)
            return JSONResponse(await run_in_threadpool(act, site, form, **request.path_params))

    return Route(path, endpoint, methods=["POST"])


_KINDS: dict[type, tuple[int, str]] = {
    StackDown: (503, "The local stack is down"),
    NotFound: (404, "Not found"),
    Forbidden: (403, "Not allowed"),
    Conflict: (409, "That has changed"),
}


def problem(request: Request, error: Exception) -> Response:
    site: Site = request.app.state.site
    status, title = _KINDS.get(type(error), (400, "That did not work"))
    if isinstance(error, HTTPException):
        status, title = error.status_code, "There is no such page"
        error = UserError(error.detail, fix="start again from the list of runs")
    elif isinstance(error, BotoCoreError | ClientError):
        status, title = 503, "The stack does not answer"
        fix = "check `emaos status` for the local stack, or your AWS credentials for a deployment"
        error = UserError(str(error), fix=fix)
    elif not isinstance(error, UserError):
        status, title = 500, "The viewer failed"
        error = UserError(repr(error), fix="the terminal of `emaos ui` has the details")
    if request.method == "POST":
        return JSONResponse({"error": f"{title}. {error}" if status > 499 else str(error)}, status)
    return site.page("problem", status, title=title, error=error)
