from emaos.entry.http.handler import handler

__all__ = ["handler"]
