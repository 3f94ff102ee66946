import emaos.memory.searching  # noqa: F401 (loaded now, and not during a request)
from emaos.entry.http.api import handler

__all__ = ["handler"]
