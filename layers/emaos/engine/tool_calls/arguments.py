"""A call's arguments, as they are stored and as they are compared."""

from threading import Lock
from typing import Any

from cachetools import LRUCache

from emaos.base.encoding import sha256, to_json
from emaos.engine.job import StepJob
from emaos.spec.catalog import ToolSpec
from emaos.store.blobs import Ref

LARGE_BYTES = 32_000

_written: LRUCache[tuple[str, float, str], None] = LRUCache(4096)
_written_lock = Lock()


def stored(job: StepJob, arguments: dict[str, Any]) -> tuple[Ref, dict[str, Ref]]:
    """The small arguments together, and each large one alone, since every item may be given it."""
    large = {name: ref for name, value in arguments.items() if (ref := _if_large(job, value))}
    return job.blobs.save({k: v for k, v in arguments.items() if k not in large}), large


def _if_large(job: StepJob, value: Any) -> Ref | None:
    if not isinstance(value, str | list | dict):
        return None
    data = to_json(value).encode()
    if len(data) < LARGE_BYTES:
        return None
    ref = Ref(sha256=sha256(data), size=len(data))
    key = (job.store.pk, job.run.created, str(ref.sha256))
    with _written_lock:
        if ref != job.assignment.input and key not in _written:
            job.blobs.write(data)
            _written[key] = None
    return ref


def without_defaults(arguments: dict[str, Any], spec: ToolSpec) -> dict[str, Any]:
    fields = spec.parameters.get("properties", {}).items()
    defaults = {k: f["default"] for k, f in fields if isinstance(f, dict) and "default" in f}
    return {k: v for k, v in arguments.items() if k not in defaults or v != defaults[k]}
