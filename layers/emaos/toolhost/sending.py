"""Whether a call that failed had sent anything.

A refused connection alone proves nothing: it may be the second request of a tool whose first one
paid. So the tools' process notes every send.
"""

import errno
import inspect
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import boto3

# Each client's own names for a request that never left.
_NO_CONNECTION = {
    "ClientConnectorError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectTimeoutError",
    "EndpointConnectionError",
    "NewConnectionError",
}
_UNREACHABLE = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH)
_STARTS_A_PROGRAM = ("os.fork", "os.posix_spawn", "os.system", "subprocess.Popen")
# What native code sends cannot be seen. These packages have some, which is known to send nothing.
_QUIET = {
    *sys.stdlib_module_names,
    *(
        "PIL",
        "_brotli",
        "_cffi_backend",
        "_cyutility",
        "aiohttp",
        "backports",
        "charset_normalizer",
    ),
    *("cryptography", "cv2", "frozenlist", "greenlet", "jiter", "lxml", "markupsafe", "multidict"),
    *("numpy", "onnxruntime", "orjson", "pandas", "propcache", "pyclipper", "regex", "rpds"),
    *("scipy", "shapely", "simplejson", "sqlalchemy", "wrapt", "yaml", "yarl", "zstandard"),
}


class NotSent(ConnectionError):
    """For emaos's own tools, which know that the call itself never left."""


@dataclass
class _Sends:
    count: int = 0


_by_any_thread = _Sends()
"""Those of threads that tools have started, which could be any call's."""
_current: ContextVar[_Sends] = ContextVar("sends", default=_by_any_thread)
_is_ours: ContextVar[bool] = ContextVar("is_ours", default=False)
_loaded_by_ctypes: list[object] = []


def watch(own: boto3.Session) -> None:
    """From now on, note what this process sends, but for emaos's requests through `own`."""
    _QUIET.update(_native_packages())  # None of the project's code has been imported yet.
    own.events.register("before-send", lambda **_: _set_ours(True))
    own.events.register("response-received", lambda **_: _set_ours(False))
    for name in ("send", "sendall", "sendmsg", "sendto"):
        setattr(socket.socket, name, _noting(getattr(socket.socket, name)))
    for name in ("send", "write"):
        setattr(ssl.SSLSocket, name, _noting(getattr(ssl.SSLSocket, name)))
    sys.addaudithook(_audit)


def _set_ours(is_ours: bool) -> None:
    _is_ours.set(is_ours)


def _noting(send: Callable[..., Any]) -> Callable[..., Any]:
    def noted(channel: socket.socket, *arguments: Any) -> Any:
        is_a_pair = channel.family == socket.AF_UNIX and not channel.getpeername()  # asyncio's
        if not (is_a_pair or _is_ours.get()):
            _current.get().count += 1
        return send(channel, *arguments)

    return noted


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _STARTS_A_PROGRAM:
        _current.get().count += 1
    elif event == "ctypes.dlopen" and arguments[0] and "pdfium" not in str(arguments[0]):
        _loaded_by_ctypes.append(arguments[0])


def _native_packages() -> set[str]:
    """What mypyc compiled is still Python, and sends through the same sockets."""
    files = {
        name: inspect.getattr_static(m, "__file__", "") for name, m in sys.modules.copy().items()
    }
    native = (name for name, file in files.items() if str(file).endswith(".so"))
    return {name.partition(".")[0] for name in native if not name.endswith("__mypyc")}


class SendMonitor:
    """What one call sends, from here on."""

    def __init__(self) -> None:
        self._own, self._before = _Sends(), _by_any_thread.count
        _current.set(self._own)

    @property
    def has_sent(self) -> bool:
        is_unseen = _loaded_by_ctypes or _native_packages() - _QUIET
        return bool(self._own.count or _by_any_thread.count > self._before or is_unseen)


def never_connected(error: BaseException) -> bool:
    return any(
        isinstance(cause, ConnectionRefusedError | socket.gaierror | ssl.SSLCertVerificationError)
        or getattr(cause, "errno", None) in _UNREACHABLE
        or type(cause).__name__ in _NO_CONNECTION
        for cause in _causes(error)
    )


def is_of_a_connection(error: BaseException) -> bool:
    is_broken = any(isinstance(cause, ConnectionError | TimeoutError) for cause in _causes(error))
    return is_broken or never_connected(error)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        yield error
        seen.add(id(error))
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = inner or error.__cause__ or error.__context__
