"""A forked process that plays Lambda's runtime for one function."""

import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, NoReturn


def serve(connection: Connection, lifeline: int, launch: dict[str, Any]) -> NoReturn:
    os.setpgid(0, 0)  # so that whatever a tool starts ends with its worker
    try:
        threading.Thread(target=_end_with_emulator, args=[lifeline], daemon=True).start()
        os.set_inheritable(connection.fileno(), False)
        os.environ.update(launch["environment"])
        os.chdir(launch["paths"][0])
        sys.path[:0] = launch["paths"]
        connection.send_bytes(json.dumps(os.getpid()).encode())
        with suppress(Exception):  # each invocation tries again, and reports the error
            _load(launch["handler"])
        while True:
            connection.send_bytes(_invoke(launch["handler"], json.loads(connection.recv_bytes())))
    finally:
        _end()


@cache
def _load(handler: str) -> Callable[[Any, Any], Any]:
    module, _, name = handler.replace("/", ".").rpartition(".")
    function: Callable[[Any, Any], Any] = getattr(import_module(module), name)
    return function


def _invoke(handler: str, invocation: dict[str, Any]) -> bytes:
    if invocation["trace"]:
        os.environ["_X_AMZN_TRACE_ID"] = invocation["trace"]
    try:
        body = _load(handler)(invocation["event"], _context(invocation))
        return json.dumps({"body": body}, default=_number).encode()
    except Exception as error:
        traceback.print_exc()
        body = {"errorType": type(error).__name__, "errorMessage": str(error)}
        return json.dumps({"error": True, "body": body}).encode()


def _context(invocation: dict[str, Any]) -> SimpleNamespace:
    deadline = time.monotonic() + invocation["timeout"]
    name = os.environ["AWS_LAMBDA_FUNCTION_NAME"]
    return SimpleNamespace(
        aws_request_id=invocation["request_id"],
        client_context=None,
        function_name=name,
        function_version="$LATEST",
        get_remaining_time_in_millis=lambda: max(0, int((deadline - time.monotonic()) * 1000)),
        identity=None,
        invoked_function_arn=invocation["arn"],
        log_group_name=f"/aws/lambda/{name}",
        log_stream_name=str(os.getpid()),
        memory_limit_in_mb=os.environ["AWS_LAMBDA_FUNCTION_MEMORY_SIZE"],
        tenant_id=None,
    )


def _number(value: object) -> float:
    if isinstance(value, Decimal):  # the one extra type that Lambda's runtime can return
        return float(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def _end_with_emulator(lifeline: int) -> None:
    os.read(lifeline, 1)
    _end()


def _end() -> NoReturn:
    os.killpg(0, signal.SIGKILL)
    os._exit(1)
