"""X-Ray: a run's one trace, and spans inside it.

Lambda, Step Functions and botocore hand the trace on by themselves. A span is one datagram to
Lambda's daemon, so this needs no SDK, and does nothing where there is no daemon.
"""

import contextlib
import json
import re
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from emaos.base.environment import environment

_ROOT = re.compile(r"Root=(1-[0-9a-f]{8}-[0-9a-f]{24})")
_PARENT = re.compile(r"Parent=([0-9a-f]{16})")
_NOT_IN_NAMES = re.compile(r"[^\w .:/%&#=+@-]")

_taken: str | None = None


@dataclass
class Subsegment:
    name: str
    annotations: dict[str, Any]
    id: str = field(default_factory=lambda: secrets.token_hex(8))


_open: ContextVar[Subsegment | None] = ContextVar("span", default=None)


def invocation() -> str:
    return environment().trace


def trace_id(header: str) -> str | None:
    found = _ROOT.search(header)
    return found[1] if found else None


def new_trace() -> str:
    """The trace for a new run: that of the request which starts it, unless a run has it already."""
    global _taken
    root, is_sampled = trace_id(invocation()), "Sampled=0" not in invocation()
    if root in (None, _taken):
        root = f"1-{int(time.time()):08x}-{secrets.token_hex(12)}"
    else:
        _taken = root
    return f"Root={root};Sampled={is_sampled:d}"


def header_for(trace: str) -> str:
    """Continues a run's trace: from this invocation, if that is a part of it."""
    return invocation() if trace_id(invocation()) == trace_id(trace) else trace


@contextlib.contextmanager
def span(name: str, **annotations: Any) -> Iterator[dict[str, Any]]:
    """Yields the span's annotations, which start as those of the span around it."""
    variables = environment()
    daemon, header = variables.xray_address or variables.xray_daemon, variables.trace
    if not (daemon and "Sampled=1" in header and (segment := _PARENT.search(header))):
        yield {}
        return
    outer = _open.get() or Subsegment("", {}, segment[1])
    own = Subsegment(name, outer.annotations | annotations)
    document: dict[str, Any] = {"id": own.id, "parent_id": outer.id, "start_time": time.time()}
    token = _open.set(own)
    try:
        yield own.annotations
    except BaseException as error:
        own.annotations["error"] = type(error).__name__  # Its message may quote a prompt.
        raise
    finally:
        _open.reset(token)
        document |= {"fault": True} if own.annotations.get("error") else {}
        document |= {
            "type": "subsegment",
            "trace_id": trace_id(header),
            "name": _NOT_IN_NAMES.sub("_", own.name)[:200],
            "end_time": time.time(),
            "annotations": {key: v for key, v in own.annotations.items() if v not in (None, "")},
        }
        _send(daemon, document)


def carried(work: Callable[..., None]) -> Callable[..., None]:
    """`work`, for another thread, inside the span that is open now."""
    return partial(copy_context().run, work)


def name_agent(agent: str) -> None:
    """The span that is open is from now on this agent's."""
    if outer := _open.get():
        outer.name, outer.annotations["agent"] = f"invoke_agent {agent}", agent


def _send(daemon: str, document: dict[str, Any]) -> None:
    host, _, port = daemon.rpartition(":")
    message = f'{{"format": "json", "version": 1}}\n{json.dumps(document)}'
    with (
        contextlib.suppress(OSError, ValueError),  # A lost span must never fail a step.
        socket.socket(type=socket.SOCK_DGRAM) as channel,
    ):
        channel.sendto(message.encode(), (host, int(port)))
