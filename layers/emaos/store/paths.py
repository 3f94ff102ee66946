"""A step's path says where it stands in its run, as in `study/2` or `research:planner`."""

import re

ROOT = ""


def child_path(parent: str, name: str) -> str:
    """A pattern's own roles, such as `research:planner`, cannot clash with an author's ids."""
    return f"{parent}{name}" if name.startswith(":") or parent == ROOT else f"{parent}/{name}"


def ancestors_of(path: str) -> list[str]:
    """The paths of the steps that contain this one, the outermost first."""
    inner = [path[: separator.start()] for separator in re.finditer("[/:]", path)]
    return [ROOT, *inner] if path else []


def as_written(path: str) -> str:
    """One name for all of a fan-out's items, such as `study/*`."""
    return re.sub(r"(?<=/)\d+(?=[/:]|$)", "*", path)


def contains(outer: str, inner: str) -> bool:
    return outer == inner or outer in ancestors_of(inner)
