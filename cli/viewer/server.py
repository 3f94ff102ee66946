"""Serves the viewer on loopback, under an address that nobody else can guess."""

import os
import secrets
import socket
from pathlib import Path

import uvicorn
from botocore.exceptions import BotoCoreError, ClientError
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from emaos.base.errors import UserError
from emaos.client import Client
from emaos_emulator.admission import only_for

from . import actions, pages, review
from .guard import Guard
from .site import Site, problem

LOOPBACK = "127.0.0.1"


class Viewer:
    """It listens from the start, so its address works before `serve` is called."""

    def __init__(self, client: Client, port: int = 0) -> None:
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            cause = f"cannot listen on port {port}: {error.strerror}"
            raise UserError(cause, fix="choose another, or leave it out", place="--port") from error
        port, base = self._listener.getsockname()[1], f"/{secrets.token_urlsafe(16)}"
        self.url = f"http://{LOOPBACK}:{port}{base}/"
        static = Mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
        app = Starlette(
            routes=[Mount(base, routes=[*pages.ROUTES, *review.ROUTES, *actions.ROUTES, static])],
            exception_handlers=dict.fromkeys(
                (UserError, BotoCoreError, ClientError, 400, 404, 405, 500), problem
            ),
        )
        app.state.site = Site(client, base)
        config = uvicorn.Config(
            Guard(app, base),
            # `ps` shows the browser's address. Root is WSL's relay for a browser on Windows.
            http=only_for({os.geteuid(), 0}) if os.name == "posix" else "auto",
            log_level="error",
            lifespan="off",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
