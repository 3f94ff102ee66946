"""A collection's vectors and terms, held in the memory function between invocations.

It is only a cache, and holds no text. A cold function starts from a snapshot in S3, and every
search first reads the end of the collection's log.
"""

import contextlib
import io
from collections.abc import Iterable
from hashlib import blake2b
from itertools import compress
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from emaos.memory import words
from emaos.providers.embedding import Vectors
from emaos.store.blobs import Blobs
from emaos.store.memories import Change, Collection, EmbeddedEntry, Entry
from emaos.store.records import FORMAT

SNAPSHOT_AFTER = 200
"""Changed entries that a cold function may have to read one by one."""
CACHE_BYTES = 300_000_000
_ARRAYS = ("vectors", "norms", "terms", "owners")


def packed(vector: Vectors) -> bytes:
    """One byte for each dimension. Only a vector's direction matters."""
    return bytes(np.round(vector * 127 / (np.abs(vector).max() or 1)).astype(np.int8).tobytes())


def hashed(terms: Iterable[str]) -> NDArray[np.int64]:
    digests = b"".join(blake2b(term.encode(), digest_size=8).digest() for term in terms)
    return np.frombuffer(digests, np.int64)


def _terms_of(entry: Entry) -> set[str]:
    return {*words.terms(entry.subject), *words.as_names(words.names(entry.subject)), *entry.tags}


class Index:
    def __init__(self, model: str) -> None:
        self.model = model
        self.position, self.nonce = 0, ""
        self.unsaved = 0
        self.ids: list[str] = []
        self.vectors: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self.norms: Vectors = np.zeros(0, np.float32)
        """Negative for an entry that this model has not embedded."""
        self.terms: NDArray[np.int64] = np.zeros(0, np.int64)
        self.owners: NDArray[np.int64] = np.zeros(0, np.int64)
        """For each of `terms`, the position of its entry in `ids`."""

    @property
    def unembedded(self) -> list[str]:
        """The latest first."""
        return [self.ids[row] for row in np.flatnonzero(self.norms < 0)[::-1]]

    def cosines(self, query: Vectors) -> Vectors:
        if not self.vectors.size:
            return np.zeros(len(self.ids), np.float32)
        products: Vectors = np.einsum("ij,j->i", self.vectors, query / (np.linalg.norm(query) or 1))
        return (products / np.maximum(self.norms, 1)).astype(np.float32)

    def apply(self, changes: list[Change], collection: Collection) -> None:
        changed = dict.fromkeys(id for change in changes for id in change.ids)
        found = collection.get(changed)
        self._drop(changed)
        self._append([found[id] for id in changed if id in found])
        self.position, self.nonce = changes[-1].number, changes[-1].nonce
        has_forgotten = not collection.run_id and any(change.forgets for change in changes)
        self.unsaved += SNAPSHOT_AFTER if has_forgotten else len(changed)

    def _drop(self, ids: dict[str, None]) -> None:
        kept = np.array([id not in ids for id in self.ids], bool)
        if not kept.all():
            self.ids = list(compress(self.ids, kept))
            self.vectors, self.norms = self.vectors[kept], self.norms[kept]
            owned = kept[self.owners]
            self.terms, self.owners = self.terms[owned], (kept.cumsum() - 1)[self.owners[owned]]

    def _append(self, rows: list[EmbeddedEntry]) -> None:
        own = [row.vector if row.model == self.model else b"" for row in rows]
        width = max([self.vectors.shape[1], *map(len, own)])
        data = b"".join(vector or bytes(width) for vector in own)
        vectors = np.frombuffer(data, np.int8).reshape(len(rows), width)
        norms = np.where([*map(bool, own)], np.linalg.norm(vectors.astype(np.float32), axis=1), -1)
        terms = [hashed(_terms_of(row.entry)) for row in rows]
        owners = [np.full(len(some), len(self.ids) + n) for n, some in enumerate(terms)]
        earlier = self.vectors if self.vectors.size else np.zeros((len(self.ids), width), np.int8)
        self.ids += [row.entry.id for row in rows]
        self.vectors = np.concatenate([earlier, vectors])
        self.norms = np.concatenate([self.norms, norms], dtype=np.float32)
        self.terms = np.concatenate([self.terms, *terms])
        self.owners = np.concatenate([self.owners, *owners])

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _ARRAYS}
        head = [str(FORMAT), self.model, str(self.position), self.nonce]
        names = np.frombuffer("\n".join([*head, *self.ids]).encode(), np.uint8)
        np.savez(data := io.BytesIO(), names=names, **arrays)
        return data.getvalue()

    def restore(self, data: bytes) -> None:
        """A snapshot of another model or format is passed over."""
        arrays = np.load(io.BytesIO(data))
        format, model, position, nonce, *ids = arrays["names"].tobytes().decode().split("\n")
        if (format, model) == (str(FORMAT), self.model):
            self.position, self.nonce, self.ids = int(position), nonce, ids
            vars(self).update({name: arrays[name] for name in _ARRAYS})


_indexes: LRUCache[tuple[str, str], Index] = LRUCache(
    CACHE_BYTES,
    lambda index: min(10_000 + index.vectors.nbytes + 2 * index.terms.nbytes, CACHE_BYTES),
)


def current(collection: Collection, model: str) -> Index:
    """The index of all that has been written so far."""
    s3, place = collection.deployment.client("s3"), _snapshot(collection)
    if not (index := _indexes.pop((collection.pk, model), None)):
        index = Index(model)
        with contextlib.suppress(s3.exceptions.NoSuchKey):
            index.restore(s3.get_object(**place)["Body"].read())
    changes = list(collection.changes(index.position))
    if index.position and not (changes and changes.pop(0).nonce == index.nonce):
        index, changes = Index(model), list(collection.changes(0))
    if changes:
        index.apply(changes, collection)
    if index.unsaved >= SNAPSHOT_AFTER:
        s3.put_object(**place, Body=index.to_bytes())
        index.unsaved = 0
    _indexes[collection.pk, model] = index
    return index


def _snapshot(collection: Collection) -> dict[str, str]:
    name = f"memory/{collection.run_id}" if collection.run_id else "memory-index"
    prefix = Blobs(collection.deployment, collection.tenant).prefix
    return {"Bucket": collection.deployment.resources.bucket, "Key": prefix + name}
