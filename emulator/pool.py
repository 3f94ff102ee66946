"""The emulator's side of the workers: forking them, lending them out and retiring them."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

IDLE_SECONDS = 60
START_SECONDS = 120

# Nothing is ever written here: workers read it to learn that the emulator has died.
LIFELINE, _held_open = os.pipe()


@dataclass(frozen=True)
class Launch:
    """All that a worker is started with. A worker whose launch is out of date is not used again."""

    library: str
    preload: list[str]
    paths: list[str]
    handler: str
    environment: dict[str, str]


class Zygote:
    """A process that has imported the slow libraries, and forks on request."""

    def __init__(self, home: Path) -> None:
        self._log = home / "logs" / "functions.log"
        self._lock = threading.RLock()
        self._running: tuple[str, subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self, library: str) -> socket.socket:
        with self._lock:
            if self._running and (
                self._running[0] != library or self._running[1].poll() is not None
            ):
                _, process, control = self._running
                control.close()  # it serves the requests that it has, then ends; its workers go on
                threading.Thread(target=process.wait, daemon=True).start()
                self._running = None
            self._running = self._running or self._start(library)
            return self._running[2]

    def fork(self, launch: Launch) -> Connection:
        ours, theirs = socket.socketpair()
        with theirs, self._lock:
            socket.send_fds(self.prepare(launch.library), [b"."], [theirs.fileno()])
        connection = Connection(ours.detach())
        connection.send(vars(launch))
        return connection

    def _start(self, library: str) -> tuple[str, subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        inherited = theirs.fileno(), LIFELINE
        command = [sys.executable, "-P", "-u", "-m", f"{__package__}.zygote", *map(str, inherited)]
        with theirs, self._log.open("ab") as log:
            process = subprocess.Popen(
                [*command, library], pass_fds=inherited, stdout=log, stderr=log
            )
        return library, process, ours


class Worker:
    def __init__(self, zygote: Zygote, launch: Launch) -> None:
        self.launch, self.last_used = launch, time.monotonic()
        self._connection = zygote.fork(launch)
        self._pid: int | None = None

    def invoke(self, invocation: dict[str, Any]) -> dict[str, Any]:
        self._pid = self._pid or self._receive(START_SECONDS)
        self._connection.send_bytes(json.dumps(invocation).encode())
        result: dict[str, Any] = self._receive(invocation["timeout"])
        self.last_used = time.monotonic()
        return result

    def died_idle(self) -> bool:
        with suppress(EOFError, OSError):
            if self._pid is None and self._connection.poll():
                self._pid = self._receive(0)
            return self._pid is not None and self._connection.poll()  # only its end can be unread
        return True

    def retire(self) -> None:
        self._connection.close()

    def kill(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)
        self.retire()

    def _receive(self, seconds: float) -> Any:
        if not self._connection.poll(seconds):
            raise TimeoutError
        return json.loads(self._connection.recv_bytes())


class Pool:
    """One function's workers."""

    def __init__(self, zygote: Zygote, width: int) -> None:
        self._zygote, self._free = zygote, width
        self._lock = threading.Lock()
        self._queue: deque[threading.Event] = deque()
        self._idle: list[Worker] = []
        self._warmed: Launch | None = None

    def invoke(self, launch: Callable[[], Launch], invocation: dict[str, Any]) -> dict[str, Any]:
        """The result as ministack passes it on, with AWS's names for errors."""
        with self._turn():
            worker = None
            try:
                worker = self._take(launch())
                result = worker.invoke(invocation)
            except (EOFError, OSError) as error:
                if worker:
                    worker.kill()
                return _failure(error, invocation["timeout"])
            with self._lock:
                self._idle.append(worker)
            return result

    def tend(self, launch: Launch) -> None:
        with self._lock:
            old = time.monotonic() - IDLE_SECONDS
            for worker in self._idle[:]:
                if worker.launch != launch or (worker.last_used < old and len(self._idle) > 1):
                    self._idle.remove(worker)
                    worker.retire()
            if launch != self._warmed and not self._idle:
                self._idle.append(Worker(self._zygote, launch))
            self._warmed = launch

    def _take(self, launch: Launch) -> Worker:
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.launch == launch and not worker.died_idle():
                    return worker
                worker.retire()
        return Worker(self._zygote, launch)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A semaphore that serves strictly in order of arrival."""
        called = threading.Event()
        with self._lock:
            self._free -= 1
            if self._free < 0:
                self._queue.append(called)
            else:
                called.set()
        called.wait()
        try:
            yield
        finally:
            with self._lock:
                self._free += 1
                if self._queue:
                    self._queue.popleft().set()


def _failure(error: Exception, timeout: float) -> dict[str, Any]:
    if isinstance(error, TimeoutError):
        kind, message = "Sandbox.Timedout", f"Task timed out after {timeout:.2f} seconds"
    else:
        kind, message = "Runtime.ExitError", "Runtime exited without providing a reason"
    return {"error": True, "body": {"errorType": kind, "errorMessage": message}}
