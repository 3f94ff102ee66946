"""Each way of telling whose a connection is. The stack uses the first that works."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import threading

import pytest
import uvicorn
from starlette.responses import PlainTextResponse

from emaos_emulator import admission, peers
from emaos_local import web
from tests.local.strangers import NOBODY, needs_root


@pytest.fixture(params=[peers.by_netlink, peers.by_proc, peers.by_lsof])
def way(request):
    is_there = shutil.which("lsof") if request.param is peers.by_lsof else sys.platform == "linux"
    if not is_there or (request.param is peers.by_netlink is not peers.lookup()):
        pytest.skip("this system lacks it")
    return request.param


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_connection_is_its_makers_until_it_is_closed(way, listener, host):
    server = listener.getsockname()
    try:
        client = socket.create_connection((host, server[1]))
    except OSError:
        pytest.skip("this system has no IPv6")
    accepted, address = listener.accept()
    with accepted:
        assert way(address, server) == os.geteuid()
        client.close()  # Linux now says uid 0, whoever made it.
        assert way(address, server) is None


def test_a_listener_at_the_clients_port_is_not_taken_for_it(way, listener):
    assert way(listener.getsockname(), ("127.0.0.1", 1)) is None


@needs_root
def test_another_users_connection_is_not_ours(way, listener):
    url = "http://{}:{}".format(*listener.getsockname())
    with subprocess.Popen(["curl", "-qs", "--noproxy", "*", url], user=NOBODY, cwd="/"):
        accepted, address = listener.accept()
        with accepted:
            assert way(address, listener.getsockname()) == NOBODY


def broken(client, server):
    raise OSError


@pytest.mark.parametrize(
    ("owner", "lookup", "status"),
    [(os.geteuid(), None, 200), (os.geteuid() + 1, None, 403), (os.geteuid(), broken, 403)],
)
def test_a_server_answers_only_whom_it_knows_for_its_owner(
    way, listener, monkeypatch, owner, lookup, status
):
    monkeypatch.setattr(peers, "lookup", lambda: lookup or way)
    protocol = admission.only_for({owner})
    config = uvicorn.Config(PlainTextResponse(""), http=protocol, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    serving = threading.Thread(target=lambda: asyncio.run(server.serve([listener])))
    serving.start()
    try:
        assert web.status("http://{}:{}".format(*listener.getsockname())) == status
    finally:
        server.should_exit = True
        serving.join()
