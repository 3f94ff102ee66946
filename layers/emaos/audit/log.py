"""A run's stored log. Steps append entries without waiting for each other; a seal orders them."""

import base64
import contextlib
import json
import time
from collections.abc import Iterator
from functools import cached_property

from emaos.audit import references
from emaos.audit.chain import SEAL, START, Line, Tampered, canonical, linked
from emaos.base.deployment import Deployment
from emaos.base.encoding import iso
from emaos.base.errors import NotFound
from emaos.store.records import FORMAT, Seal
from emaos.store.run_store import RunStore, VersionConflict

SEAL_SECONDS = 20
"""How long the sealer is waited for."""


class Log:
    """The log as it stood when this was made."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self.seals = store.seals()
        self.entries: dict[str, Line] = dict(store.entries())

    @cached_property
    def unsealed(self) -> list[str]:
        sealed = {key for covered in self._covered for key, _ in covered}
        return [key for key in self.entries if key not in sealed]

    @cached_property
    def _covered(self) -> list[list[tuple[str, str]]]:
        return [self._covered_by(seal) for seal in self.seals]

    def _covered_by(self, seal: Seal) -> list[tuple[str, str]]:
        """Read afresh, since a cached copy would hide a change."""
        ref = seal.covers
        try:
            listed = json.loads(ref.text or self._store.blobs.read(str(ref.sha256)))
            return [(key, sealed_hash) for key, sealed_hash in listed]
        except (NotFound, TypeError, ValueError) as problem:
            cause = "its list of entries was dropped or edited"
            raise Tampered(f"the seal after entry {seal.line['entries']}: {cause}") from problem

    def lines(self) -> Iterator[Line]:
        """Entries carry the hashes that were sealed, so a row changed since then shows."""
        seq, prev = 0, START
        for seal, covered in zip(self.seals, self._covered, strict=True):
            for key, sealed_hash in covered:
                seq += 1
                if key in self.entries:
                    yield {**linked(self.entries[key], seq, prev), "hash": sealed_hash}
                prev = sealed_hash
            yield seal.line
        yield from self._tail(self.unsealed)

    def _tail(self, keys: list[str]) -> Iterator[Line]:
        last: Line = self.seals[-1].line if self.seals else {"entries": 0, "head": START}
        prev = last["head"]
        for seq, key in enumerate(keys, last["entries"] + 1):
            yield (line := linked(self.entries[key], seq, prev))
            prev = line["hash"]

    def seal_tail(self, status: str) -> None:
        store, keys = self._store, self.unsealed
        if not keys:
            return
        tail = list(self._tail(keys))
        absent = references.absent(store.blobs, tail)
        if not store.find_run():  # It was erased while its values were being read.
            return
        line = {
            "type": SEAL,
            "format": FORMAT,
            "tenant": store.tenant,
            "run_id": store.run_id,
            "step_id": None,
            "time": iso(time.time()),
            "status": status,
            "number": len(self.seals) + 1,
            "entries": tail[-1]["seq"],
            "head": tail[-1]["hash"],
        }
        if absent:
            line["absent"] = store.blobs.save(absent).for_audit()
        key = store.deployment.resources.signing_key
        signature = store.deployment.sign(key, canonical(line, "signature"))
        line["signature"] = base64.b64encode(signature).decode()
        covers = [[name, entry["hash"]] for name, entry in zip(keys, tail, strict=True)]
        store.add_seal(Seal(line=line, covers=store.blobs.save(covers)))


def seal(store: RunStore) -> None:
    while run := store.find_run():
        with contextlib.suppress(VersionConflict):  # Another sealer was first, perhaps with less.
            Log(store).seal_tail(run.status)
            return


def public_key(deployment: Deployment) -> bytes:
    """In PEM, for an auditor to keep."""
    kms = deployment.client("kms")
    der = kms.get_public_key(KeyId=deployment.resources.signing_key)["PublicKey"]
    return b"-----BEGIN PUBLIC KEY-----\n" + base64.encodebytes(der) + b"-----END PUBLIC KEY-----\n"
