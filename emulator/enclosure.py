"""Runs a server that has no login, on the port of an inherited socket."""

import argparse
import asyncio
import fcntl
import os
import resource
import socket
import struct
from contextlib import suppress
from pathlib import Path

from . import peers

_SET_FLAGS, _UP = 0x8914, 1


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--private", action="store_true", help="admit the owner alone")
    parser.add_argument("--file-bytes", type=int, help="the most that it may put in a file")
    parser.add_argument("socket", type=int)
    parser.add_argument("command", nargs="+")
    asked = parser.parse_args()
    with socket.socket(fileno=asked.socket) as listener:
        if asked.private:
            _admit_the_owner_alone(listener)
    if asked.file_bytes is not None:
        _limit_files(asked.file_bytes)
    os.execv(asked.command[0], asked.command)


def _admit_the_owner_alone(listener: socket.socket) -> None:
    """The server gets a network of its own, and a relay passes it its owner's connections."""
    if peers.lookup() is peers.by_netlink and _can_leave():  # Its socket stays in this network.
        _leave_the_network()
        server = os.getpid()
        if os.fork() == 0:
            asyncio.run(_relay(listener, server))
            os._exit(0)
    else:
        print("This system allows no private network: any user can reach this server.", flush=True)


def _limit_files(size: int) -> None:
    """Unlike a file's mode, this binds root too. The log is written by another process."""
    source, sink = os.pipe()
    if os.fork() == 0:
        os.close(sink)
        while data := os.read(source, 2**16):
            os.write(1, data)
        os._exit(0)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def _can_leave() -> bool:
    """Tried in a child, since it can fail halfway and there is no way back."""
    if (child := os.fork()) == 0:
        try:
            _leave_the_network()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _leave_the_network() -> None:
    uid, gid = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)  # type: ignore[attr-defined, unused-ignore]
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


async def _relay(listener: socket.socket, server: int) -> None:
    address = listener.getsockname()

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            client = writer.get_extra_info("peername")
            if client and peers.user_of(client, address) == os.geteuid():
                answers, requests = await asyncio.open_connection(*address)
                await asyncio.gather(_copy(reader, requests), _copy(answers, writer))
        writer.close()

    await asyncio.start_server(join, sock=listener)
    while os.getppid() == server:
        await asyncio.sleep(0.2)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(2**16):
            sink.write(data)
            await sink.drain()
    sink.close()


if __name__ == "__main__":
    main()
