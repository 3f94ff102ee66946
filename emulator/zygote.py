"""Imports what workers share, then forks one for each socket that the emulator sends.

A worker so starts in milliseconds, and shares the libraries' memory with the others.
"""

import ast
import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import boto3
import botocore.session

from .worker import serve

SERVICES = ("bedrock-runtime", "dynamodb", "events", "kms", "s3", "stepfunctions")


def main(control: socket.socket, lifeline: int, library: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system then collects ended workers
    sys.path.insert(0, library)
    gc.disable()  # a collection would leave holes in pages that the workers then copy
    _share_service_models()
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with Connection(descriptors[0]) as connection, suppress(EOFError, OSError):
            launch = connection.recv()
            _preload([*launch["preload"], *_imports_of(launch["paths"][0], launch["handler"])])
            gc.freeze()
            if os.fork() == 0:
                control.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                gc.enable()
                serve(connection, lifeline, launch)


def _share_service_models() -> None:
    """Every session reads botocore's models through one loader, which has them in memory."""
    botocore.session.create_loader = cache(botocore.session.create_loader)
    session: Any = boto3.Session("none", "none", region_name="us-east-1")
    for service in SERVICES:
        session.client(service)
    "localhost".encode("idna")  # loads the codec that the first connection needs


@cache
def _imports_of(folder: str, handler: str) -> list[str]:
    """What a handler imports. It is not itself imported here: its clients must not be shared."""
    file = Path(folder, handler.rpartition(".")[0].replace(".", "/") + ".py")
    modules = []
    with suppress(OSError, SyntaxError):
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return modules


def _preload(modules: list[str]) -> None:
    for module in modules:
        with suppress(Exception):  # the worker meets the same error, and reports it
            import_module(module)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), sys.argv[3])
