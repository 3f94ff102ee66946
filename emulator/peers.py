"""Which user is at the other end of a loopback connection. Only the kernel is believed."""

import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

Address = tuple[str, int]
Lookup = Callable[[Address, Address], int | None]
"""From a client's and its server's address to the client's uid. Nobody owns a closed socket."""

_FAILURES = (OSError, ValueError, struct.error, subprocess.SubprocessError)
_SOCK_DIAG, _BY_FAMILY, _REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_asking = threading.Lock()


def user_of(client: Address, server: Address) -> int | None:
    """None if that cannot be told."""
    try:
        return lookup()(client, server)
    except _FAILURES:
        return None


@cache
def lookup() -> Lookup:
    """The fastest way that this system has to recognise a connection of our own."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        for way in (by_netlink, by_proc, by_lsof):
            with suppress(*_FAILURES):
                if way(client.getsockname(), server.getsockname()) == os.geteuid():
                    return way
    raise OSError("this system does not say which user makes a connection; install lsof")


def by_netlink(client: Address, server: Address) -> int | None:
    """Linux's sock_diag(7), whose cost does not grow with the number of sockets."""
    ports = struct.pack("!HH", client[1], server[1])
    hosts = struct.pack("16s16s", socket.inet_aton(client[0]), socket.inet_aton(server[0]))
    kind = struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, _ANY)
    request = kind + ports + hosts + struct.pack("=III", 0, _ANY, _ANY)
    with _asking:
        _netlink().send(struct.pack("=IHH8x", 16 + len(request), _BY_FAMILY, _REQUEST) + request)
        answer = _netlink().recv(8192)
    if struct.unpack_from("=4xH", answer) != (_BY_FAMILY,):
        return None
    found, uid, inode = struct.unpack_from("=20x4s56xII", answer)
    # Failing a connection, the kernel offers a listener. A closed socket has no inode, and uid 0.
    return int(uid) if found == ports and inode else None


@cache
def _netlink() -> socket.socket:
    if sys.platform != "linux":
        raise OSError("only Linux has netlink")
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG)


def by_proc(client: Address, server: Address) -> int | None:
    """For kernels and sandboxes that have no sock_diag."""
    for table, prefix in (("tcp", b""), ("tcp6", bytes(10) + b"\xff\xff")):
        ends = [_in_hex(prefix + socket.inet_aton(host), port) for host, port in (client, server)]
        for line in Path("/proc/net", table).read_text().splitlines():
            if (fields := line.split())[1:3] == ends and fields[9] != "0":
                return int(fields[7])
    return None


def _in_hex(host: bytes, port: int) -> str:
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", host)) + f":{port:04X}"


def by_lsof(client: Address, server: Address) -> int | None:
    """For macOS. It shows an ordinary user only that user's own sockets, which is enough."""
    listed = subprocess.run(
        ["lsof", "-nPw", "-Fun", f"-iTCP:{client[1]}"],
        env={"PATH": "/usr/sbin:/usr/bin:/usr/local/bin"},
        capture_output=True,
        text=True,
        timeout=30,
    )
    wanted, uid = "n{}:{}->{}:{}".format(*client, *server), None
    for line in listed.stdout.splitlines():
        if line.startswith("u"):
            uid = int(line[1:])
        elif line == wanted:
            return uid
    return None
