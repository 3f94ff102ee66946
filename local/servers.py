"""Background servers on loopback, which outlive the command that started them."""

import os
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel
from tenacity import retry, stop_after_delay, wait_fixed

from .web import LOOPBACK

MARK = "_EMAOS_SERVER"


class Server(BaseModel):
    """A server leads a session of its own, which holds all that it starts, even once it is dead.

    Process ids are used again, so a mark in the environment tells ours from a stranger.
    """

    pid: int
    mark: str
    port: int

    @classmethod
    def start(
        cls,
        command: Sequence[str | Path],
        *,
        port: int,
        environment: Mapping[str, str],
        log: Path,
        inherit: Sequence[int] = (),
    ) -> "Server":
        mark = secrets.token_hex(8)
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                env={**environment, MARK: mark},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=inherit,
                start_new_session=True,
                umask=0o077,
            )
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
        return cls(pid=process.pid, mark=mark, port=port)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def is_running(self) -> bool:
        return self._is_marked(self.pid)

    def stop(self) -> None:
        """Kills outright: all that was acknowledged is on disk already."""
        # Asked once, since a process that is dying has already lost its environment.
        is_ours = any(map(self._is_marked, self._session()))
        while is_ours and (processes := self._processes()):
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)

    def _session(self) -> Iterator[int]:
        for pid in psutil.pids():
            with suppress(OSError):
                if os.getsid(pid) == self.pid:
                    yield pid

    def _processes(self) -> list[psutil.Process]:
        found = []
        for pid in self._session():
            with suppress(psutil.Error):
                member = psutil.Process(pid)
                found += [member, *(member.children(recursive=True) if pid == self.pid else ())]
        return list(filter(_can_end, found))

    def _is_marked(self, pid: int) -> bool:
        try:
            return psutil.Process(pid).environ().get(MARK) == self.mark
        except psutil.Error:
            return False


def _can_end(process: psutil.Process) -> bool:
    try:
        process.send_signal(0)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


# A server that was just killed holds its port for as long as its memory is being freed.
@retry(stop=stop_after_delay(2), wait=wait_fixed(0.05), reraise=True)
def listen(port: int) -> socket.socket:
    return socket.create_server((LOOPBACK, port), backlog=2048)


def listen_anywhere(previous: Server | None) -> socket.socket:
    """On the port that the server had before if it is free, or else on any."""
    try:
        return listen(previous.port if previous else 0)
    except OSError:
        return listen(0)
