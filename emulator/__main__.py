"""`python -m emaos_emulator HOME SOCKET`: serves AWS's APIs on an inherited, listening socket."""

import fcntl
import gc
import os
import resource
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn

from . import (
    admission,
    conditions,
    durability,
    housekeeping,
    lambdas,
    logins,
    machines,
    multipart,
    queries,
)
from .gateway import Gateway
from .journal import Journal


def main(home: Path, listener: socket.socket) -> None:
    with (home / "emulator.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # one writer for each home
        with suppress(ValueError, OSError):
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10240), most))

        del os.environ["LOG_LEVEL"]  # ministack has read it, and Powertools would obey it too
        functions = lambdas.install(home)
        conditions.install()
        machines.install()
        queries.install()
        state = durability.install(journal := Journal(home / "data" / "journal.sqlite"))
        multipart.install(home / "data" / "multipart")
        logins.install(home)
        housekeeping.start(home, functions, journal)
        gc.freeze()
        gc.set_threshold(50_000)  # the tables are millions of small objects with no cycles

        config = uvicorn.Config(
            Gateway(state),
            interface="asgi3",
            http=admission.only_for({os.geteuid()}),
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
        )
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
