"""A tool that fetches pages from the hosts that its author lists, and from no others."""

from collections.abc import Callable
from email.message import Message
from typing import Any
from urllib.parse import urljoin

import urllib3
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from emaos import documents
from emaos.spec.settings import Declaration
from emaos.toolhost.declare import ToolError, tool

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
_PORTS = {"http": 80, "https": 443}


def tool_for(declaration: Declaration) -> Callable[..., Any]:
    @tool(read_only=True, timeout=declaration.timeout)
    def fetch_url(url: str) -> dict[str, str]:
        for _ in range(MAX_REDIRECTS + 1):
            url = _allowed(url, declaration.hosts).url
            with urllib3.PoolManager(timeout=declaration.timeout, retries=False) as pool:
                response = pool.request("GET", url, redirect=False, preload_content=False)
                if not (moved := response.get_redirect_location()):
                    return {"url": url, "text": _text(url, response)}
            url = urljoin(url, moved)
        raise ToolError(f"more than {MAX_REDIRECTS} redirects")

    fetch_url.__doc__ = f"Fetch a web page as text. It reaches only {', '.join(declaration.hosts)}."
    return fetch_url


def _allowed(address: str, hosts: list[str]) -> Url:
    """Judged by the parser that will also make the request, so the two cannot disagree."""
    try:
        url = parse_url(address)
    except LocationParseError as problem:
        raise ToolError(f"'{address}' is not a URL") from problem
    if url.scheme not in _PORTS or not url.host or url.auth:
        raise ToolError("give an http or https URL, with no user name in it")
    host = url.host if url.port in (None, _PORTS[url.scheme]) else f"{url.host}:{url.port}"
    for listed in map(str.lower, hosts):
        if host == listed or (listed.startswith("*.") and host.endswith(listed[1:])):
            return url
    raise ToolError(f"{host} is not among the allowed hosts: {', '.join(hosts)}")


def _text(url: str, response: urllib3.BaseHTTPResponse) -> str:
    if response.status >= 400:
        is_passing = response.status >= 500 or response.status == 429
        raise (RuntimeError if is_passing else ToolError)(f"{url} answered {response.status}")
    body = response.read(MAX_BYTES + 1)
    if len(body) > MAX_BYTES:
        raise ToolError(f"{url} is over {MAX_BYTES // 10**6} MB")
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "text/plain")
    if header.get_content_type() == "application/pdf":
        return "\n\n".join(documents.read_pages("page.pdf", body))
    if "html" in header.get_content_type():
        from bs4 import BeautifulSoup

        page = BeautifulSoup(body, "html.parser", from_encoding=header.get_content_charset())
        return page.get_text(" ", strip=True)
    return documents.decode(body, header.get_content_charset())[0]
