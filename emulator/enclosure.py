"""`python -m emaos_emulator.enclosure SOCKET COMMAND…`: runs a server that has no login.

The server gets a network of its own, and a relay passes it its owner's connections to the
inherited socket. Where the system allows no such network, the server takes the socket's port.
"""

import asyncio
import fcntl
import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

from . import peers

_SET_FLAGS, _UP = 0x8914, 1


def main(listener: socket.socket, command: list[str]) -> None:
    if peers.lookup() is peers.by_netlink and _can_leave():  # Its socket stays in this network.
        _leave_the_network()
        server = os.getpid()
        if os.fork() == 0:
            asyncio.run(_relay(listener, server))
            return
    else:
        print("This system allows no private network: any user can reach this server.", flush=True)
    listener.close()
    os.execv(command[0], command)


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
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
