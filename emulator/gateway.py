"""The emulator's front door."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from ministack.app import app

from .durability import State

Send = Callable[[dict[str, Any]], Awaitable[None]]

LOOPBACK = re.compile(rb"(127\.0\.0\.1|([\w.-]+\.)?localhost)(:\d+)?")


class Gateway:
    def __init__(self, state: State) -> None:
        self._state = state

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
        elif _from_a_web_page(dict(scope["headers"])):
            await _answer(send, 403, b"The local stack does not answer web pages.")
        elif (scope["method"], scope["path"]) == ("POST", "/_emaos/checkpoint"):
            self._state.checkpoint()
            await _answer(send, 200, b"")
        else:
            await app(scope, receive, send)


def _from_a_web_page(headers: dict[bytes, bytes]) -> bool:
    """The emulator asks for no login and runs any code, so no site may reach it through a browser.

    A page's requests name their origin, unless its own host name was pointed at this machine.
    """
    return b"origin" in headers or not LOOPBACK.fullmatch(headers.get(b"host", b""))


async def _answer(send: Send, status: int, body: bytes) -> None:
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": body})
