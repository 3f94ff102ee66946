import os
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer

import pytest


@pytest.fixture
def serve():
    """Starts a server on loopback with a handler's class, and gives its address."""
    with ExitStack() as stack:

        def start(handler):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start


@pytest.fixture
def bubblewrap(monkeypatch):
    from emaos_local import programs

    if os.uname().sysname != "Linux":
        pytest.skip("bubblewrap needs Linux")
    for name, value in {**programs.bubblewrap(), "EMAOS_SANDBOX": "bubblewrap"}.items():
        monkeypatch.setenv(name, value)
