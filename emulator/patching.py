from collections.abc import Callable
from functools import partial
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` with the decorated function, whose first argument is the original."""
    return lambda wrapper: setattr(owner, name, partial(wrapper, getattr(owner, name)))


def replace(owner: Any, name: str, value: Any) -> None:
    """Like `setattr`, but fails if another version of ministack has dropped the name."""
    getattr(owner, name)
    setattr(owner, name, value)
