"""Keeps the machine's other users out of a uvicorn server."""

import asyncio
from collections.abc import Container
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

from . import peers

REFUSAL = b"This server answers only the user who started it."


def only_for(users: Container[int]) -> type[asyncio.Protocol]:
    """An HTTP protocol that asks once for each connection whose it is."""
    peers.lookup()  # Better not to start than to refuse everyone.

    class Protocol(AutoHTTPProtocol):  # type: ignore[valid-type, misc]
        app: Any

        def connection_made(self, transport: asyncio.Transport) -> None:
            super().connection_made(transport)
            self._served, self.app = self.app, self._admit

        async def _admit(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
            if await user_of(self.client, self.server) in users:
                self.app = self._served
                await self.app(scope, receive, send)
            else:
                closing = [(b"connection", b"close")]
                await send({"type": "http.response.start", "status": 403, "headers": closing})
                await send({"type": "http.response.body", "body": REFUSAL})

    return Protocol


async def user_of(client: peers.Address | None, server: peers.Address | None) -> int | None:
    if not (client and server):
        return None
    if peers.lookup() is peers.by_netlink:  # It takes less than a change of thread would.
        return peers.user_of(client, server)
    return await asyncio.to_thread(peers.user_of, client, server)
