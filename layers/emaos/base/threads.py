"""Running work on other threads."""

import contextvars
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike a pool's, this thread can be abandoned: nothing ever joins it."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def in_parallel(work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, for work that mostly waits for AWS."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(work, *arguments))
