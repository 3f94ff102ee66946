"""The few plain HTTP calls that the CLI makes to its servers."""

import json
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

LOOPBACK = "127.0.0.1"


def call(
    url: str, body: object = None, headers: dict[str, str] | None = None, timeout: float = 600
) -> HTTPResponse:
    """A GET, or with a body a POST of JSON."""
    proxies = ProxyHandler({} if urlsplit(url).hostname in (LOOPBACK, "localhost") else None)
    request = Request(url, None if body is None else json.dumps(body).encode(), headers or {})
    response: HTTPResponse = build_opener(proxies).open(request, timeout=timeout)
    return response


def status(
    url: str, body: object = None, headers: dict[str, str] | None = None, timeout: float = 10
) -> int | None:
    """The status of the answer, or None if there is none."""
    try:
        with call(url, body, headers, timeout) as response:
            return response.status
    except HTTPError as error:
        return error.code
    except (OSError, HTTPException, ValueError):
        return None
