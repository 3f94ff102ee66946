"""JSON and hashes, spelled one way everywhere."""

import hashlib
import json
from typing import Any


def to_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.encode(errors="replace").decode()  # Half a surrogate pair cannot be stored.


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


def nests_deeper(value: Any, levels: int) -> bool:
    level = [value]
    for _ in range(levels + 1):
        containers = [part for part in level if isinstance(part, dict | list)]
        level = [p for c in containers for p in (c.values() if isinstance(c, dict) else c)]
    return bool(level)
