"""Files, which travel between steps by reference."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from emaos import documents
from emaos.base import encoding
from emaos.base.encoding import containers_in

MARK = "$file"


class FileStore(Protocol):
    def read(self, name: str) -> bytes: ...

    def write(self, data: bytes) -> str: ...


tenant_blobs: ContextVar[FileStore] = ContextVar("tenant_blobs")
"""Where files are read from. A reference holds a hash alone, so it cannot name another tenant."""


class File(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    sha256: str = Field(validation_alias=MARK, serialization_alias=MARK, pattern="^[0-9a-f]{64}$")
    name: str
    size: int
    media_type: str

    @classmethod
    def of(cls, name: str, data: builtins.bytes) -> File:
        """The reference that these bytes will have once they are stored."""
        media_type = documents.media_type(name, data)
        return cls(sha256=encoding.sha256(data), name=name, size=len(data), media_type=media_type)

    @classmethod
    def create(cls, name: str, data: builtins.bytes, blobs: FileStore | None = None) -> File:
        """Store a new file, which a tool can then return."""
        (blobs or tenant_blobs.get()).write(data)
        return cls.of(name, data)

    @cached_property
    def bytes(self) -> builtins.bytes:
        return tenant_blobs.get().read(self.sha256)

    @cached_property
    def pages(self) -> list[str]:
        """The text of each page. Raises `emaos.documents.Unreadable` with the reason."""
        return documents.read_pages(self.name, self.bytes)

    @property
    def text(self) -> str:
        return "\n\n".join(self.pages)


def is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {MARK, "name", "size", "media_type"}


def files_in(value: Any) -> Iterator[File]:
    if is_file(value):
        yield File.model_validate(value)
    elif isinstance(value, dict | list):
        for part in containers_in(value.values() if isinstance(value, dict) else value):
            yield from files_in(part)
