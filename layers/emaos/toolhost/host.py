"""A child process for a project's code. A thread could not be ended; Lambda would only freeze it.

The process lasts from one invocation to the next, so its imports and connections are kept.
"""

import contextlib
import ctypes
import os
import signal
import socket
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NoReturn, TypeVar

T = TypeVar("T")


class Died(Exception):
    """The process ended while it had work."""


class _Abandoned(BaseException):
    pass


class Host:
    def __init__(self, set_up: Callable[[], None]) -> None:
        self._set_up = set_up
        self._running: tuple[int, socket.socket] | None = None

    def start(self) -> None:
        """Call it before starting any thread, since a fork would copy the locks that one holds."""
        if self._running and os.waitid(os.P_PID, self._running[0], _HAS_ENDED):
            self.kill()
        if not self._running:
            ours, theirs = socket.socketpair()
            if (pid := os.fork()) == 0:
                ours.close()
                _serve(theirs, self._set_up)
            theirs.close()
            os.setpgid(pid, pid)  # So that whatever a tool starts ends with it.
            self._running = pid, ours

    def run(self, work: Callable[[], T], seconds: float) -> T:
        """After a TimeoutError the work has been told to stop. Only `kill` makes that certain."""
        assert self._running
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as connection:
            try:
                with theirs:
                    socket.send_fds(self._running[1], [b"."], [theirs.fileno()])
                connection.send(work)
                if connection.poll(seconds):
                    result: T = connection.recv()
                    return result
            except (EOFError, OSError) as error:
                raise Died from error
        raise TimeoutError

    def kill(self) -> None:
        if self._running:
            (pid, control), self._running = self._running, None
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            control.close()


_HAS_ENDED = os.WEXITED | os.WNOHANG | os.WNOWAIT


def _serve(control: socket.socket, set_up: Callable[[], None]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        set_up()
        while descriptors := socket.recv_fds(control, 1, 1)[1]:  # Until the parent is gone.
            os.set_inheritable(descriptors[0], False)
            threading.Thread(target=_oversee, args=[Connection(descriptors[0])]).start()
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def _oversee(connection: Connection) -> None:
    with connection:
        worker = threading.Thread(target=_answer, args=[connection, connection.recv()])
        worker.start()
        connection.poll(None)  # The parent hangs up once it has the result, or has lost patience.
        if worker.is_alive():  # This takes effect at the thread's next line of Python.
            thread = ctypes.c_ulong(worker.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Abandoned))
        worker.join()


def _answer(connection: Connection, work: Callable[[], object]) -> None:
    with contextlib.suppress(_Abandoned, BrokenPipeError):
        connection.send(work())
