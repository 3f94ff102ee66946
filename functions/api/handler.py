from emaos.entry.http.api import handler

__all__ = ["handler"]
