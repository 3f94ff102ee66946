"""Checking what a caller sends, before anything is stored or spent."""

import json
from typing import Any

import pydantic_core

from emaos.base.encoding import clip, nests_deeper, to_json, why_not_json
from emaos.base.errors import UserError

MAX_INPUT_BYTES = 50_000_000
MAX_FILE_BYTES = 200_000_000
MAX_NESTING = 50


def check_file_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        cause = f"it is over {MAX_FILE_BYTES // 10**6} MB"
        raise UserError(cause, fix="split it, or leave it out", place=name)


def check_input_size(size: int, place: str) -> None:
    if size > MAX_INPUT_BYTES:
        cause = f"it is over {MAX_INPUT_BYTES // 10**6} MB"
        raise UserError(cause, fix="pass large data as files", place=place)


def parse_json(data: bytes, place: str) -> Any:
    try:
        value = json.loads(data)
    except RecursionError as problem:
        raise _too_deep(place) from problem
    except ValueError as problem:
        raise UserError(f"not valid JSON: {problem}", fix="correct it", place=place) from problem
    check_size(value, place)
    return value


def _too_deep(place: str) -> UserError:
    return UserError(f"it nests over {MAX_NESTING} levels deep", fix="flatten it", place=place)


def check_size(value: Any, place: str) -> None:
    """Refuses what is too large, too deep, or would not be stored as it is."""
    size = _quick_size(value, place)
    check_input_size(size or 0, place)
    if nests_deeper(value, MAX_NESTING):
        raise _too_deep(place)
    if why_not_json(value):
        raise _not_json(value, place)
    if size is None:
        check_input_size(len(to_json(value).encode()), place)


def _quick_size(value: Any, place: str) -> int | None:
    """Several times faster than `json`, but too lenient to be the judge of anything else."""
    try:
        return len(pydantic_core.to_json(value))
    except ValueError as problem:
        if "Circular reference" in str(problem):
            raise _too_deep(place) from problem
        return None


def _not_json(value: Any, place: str, path: str = "") -> UserError:
    """Names the innermost part that is at fault."""
    parts = enumerate(value) if isinstance(value, list) else ()
    for key, part in value.items() if isinstance(value, dict) else parts:
        if why_not_json(part):
            step = f"[{key}]" if isinstance(key, int) else f".{clip(str(key), 60)}"
            return _not_json(part, place, path + step)
    reason = why_not_json(value)
    assert reason
    where = to_json(path.removeprefix(".")) if path else "it"
    return UserError(f"{where} {reason[0]}", fix=reason[1], place=place)
