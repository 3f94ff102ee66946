"""JSON and hashes, spelled one way everywhere."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain
from typing import Any

_CONTAINERS = (dict, list, tuple)
_SCALARS = {str, int, float, bool, type(None)}


def to_json(value: Any) -> str:
    text = strict_json(value)
    try:
        text.encode()
    except UnicodeEncodeError:  # Half a surrogate pair cannot be stored.
        return join_surrogates(text).encode(errors="replace").decode()
    return text


def strict_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def join_surrogates(text: str) -> str:
    """JSON escapes an emoji as two halves, which not every reader puts together again."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def why_not_json(value: Any) -> tuple[str, str] | None:
    """The cause and the fix, if storing this value would fail or change it."""
    try:
        text = strict_json(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            join_surrogates(text).encode()
    except UnicodeEncodeError as problem:
        half = ascii(problem.object[problem.start])
        return f"holds {half}, which is half of a character", "give the whole character, in UTF-8"
    except ValueError:
        return "is not JSON compliant: a number must be finite", "give a finite number, or text"
    except TypeError as problem:
        return f"is not JSON: {problem}", "give JSON values only"
    return None


def to_text(value: Any) -> str:
    """A value as a model or a person reads it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def digest(*parts: Any) -> str:
    """A short name for these values, whatever the order of their keys."""
    return sha256(json.dumps(parts, sort_keys=True))[:32]


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def containers_in(parts: Iterable[Any]) -> list[Any]:
    # A failing isinstance takes twice as long, and a large value is mostly scalars.
    return [part for part in parts if type(part) not in _SCALARS and isinstance(part, _CONTAINERS)]


def nests_deeper(value: Any, levels: int) -> bool:
    level = containers_in([value])
    for _ in range(levels):
        parts = (each.values() if isinstance(each, dict) else each for each in level)
        level = containers_in(chain.from_iterable(parts))
    return any(level)


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"
