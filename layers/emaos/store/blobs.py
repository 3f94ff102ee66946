"""Values of any size. A small one is held in its reference, a large one in S3 under its hash."""

import json
import secrets
from collections.abc import Hashable
from threading import Lock
from typing import Any, TypeVar

from botocore.exceptions import ClientError
from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict

from emaos.base.deployment import Deployment
from emaos.base.encoding import sha256, to_json
from emaos.base.errors import NotFound

INLINE_BYTES = 4096
CACHE_BYTES = 64_000_000
USED = "=used-"
"""After a value's key, names an empty object that counts as writing the value again."""

M = TypeVar("M", bound=BaseModel)

_parsed: LRUCache[Hashable, tuple[Any, int]] = LRUCache(CACHE_BYTES, lambda entry: entry[1])
_parsed_lock = Lock()


class Ref(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str | None = None
    sha256: str | None = None
    size: int | None = None

    def for_audit(self) -> dict[str, Any]:
        if self.text is None:
            return {"sha256": self.sha256, "size": self.size}
        return {"value": json.loads(self.text)}


def is_by_hash(logged: Any) -> bool:
    return isinstance(logged, dict) and logged.keys() == {"sha256", "size"}


class Blobs:
    """One tenant's values. What `load` returns is shared, so callers must not change it."""

    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._deployment, self._bucket = deployment, deployment.resources.bucket
        self.prefix = f"data/{tenant}/"

    def save(self, value: Any, inline_bytes: int = INLINE_BYTES) -> Ref:
        is_model = isinstance(value, BaseModel)
        text = to_json(value.model_dump(mode="json", exclude_none=True) if is_model else value)
        data = text.encode()
        if len(data) <= inline_bytes:
            return Ref(text=text)
        return Ref(sha256=self.write(data), size=len(data))

    def load(self, ref: Ref | None) -> Any:
        return None if ref is None else self._parse(ref, json.loads)

    def load_as(self, model: type[M], ref: Ref) -> M:
        parsed: M = self._parse(ref, model.model_validate_json)
        return parsed

    def with_values(self, entry: dict[str, Any]) -> dict[str, Any]:
        """An entry of the audit log, with each value in place of what `Ref.for_audit` wrote."""

        def value(part: Any) -> Any:
            if is_by_hash(part):
                return self.load(Ref(**part))
            return part["value"] if isinstance(part, dict) and part.keys() == {"value"} else part

        return {key: value(part) for key, part in entry.items()}

    def _parse(self, ref: Ref, parser: Any) -> Any:
        if ref.sha256 is None:
            return parser(ref.text)
        key = (self._bucket, self.prefix, ref.sha256, parser)
        with _parsed_lock:
            if key in _parsed:
                return _parsed[key][0]
        data = self.read(ref.sha256)
        value = parser(data)
        with _parsed_lock:
            _parsed[key] = (value, min(len(data), CACHE_BYTES))
        return value

    def write(self, data: bytes) -> str:
        name = sha256(data)
        if self._deployment.may_overwrite:
            self._put(name, data)
        else:
            self._add(name, data)
        return name

    def _add(self, name: str, data: bytes) -> None:
        try:
            self._put(name, data, IfNoneMatch="*")
        except ClientError as error:
            code = error.response["Error"]["Code"]
            if code == "ConditionalRequestConflict":  # The same value is being written.
                self._add(name, data)
            elif code == "PreconditionFailed":  # Retention must still learn that it is in use.
                self._put(f"{name}{USED}{secrets.token_hex(8)}", b"", IfNoneMatch="*")
            else:
                raise

    def _put(self, name: str, data: bytes, **conditions: str) -> None:
        s3 = self._deployment.client("s3")
        s3.put_object(Bucket=self._bucket, Key=self.prefix + name, Body=data, **conditions)

    def read(self, name: str) -> bytes:
        s3 = self._deployment.client("s3")
        try:
            data: bytes = s3.get_object(Bucket=self._bucket, Key=self.prefix + name)["Body"].read()
        except s3.exceptions.NoSuchKey as missing:
            raise NotFound(f"there is no stored file or value {name}") from missing
        if sha256(data) != name:
            raise NotFound(f"the stored file or value {name} was altered")
        return data

    def written(self, name: str) -> float | None:
        """When it was last written, if it is there."""
        s3 = self._deployment.client("s3")
        found = s3.list_objects_v2(Bucket=self._bucket, Prefix=self.prefix + name, MaxKeys=1)
        times = (entry["LastModified"].timestamp() for entry in found.get("Contents", []))
        return next(times, None)
