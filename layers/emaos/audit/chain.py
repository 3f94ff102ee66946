"""The exported log's format, and checking it. This needs nothing but a public key."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from emaos.base.encoding import sha256

Line = dict[str, Any]

SEAL = "audit.sealed"
START = "0" * 64


def canonical(line: Line, without: str) -> bytes:
    rest = {key: value for key, value in line.items() if key != without}
    return json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()


def linked(entry: Line, seq: int, prev: str) -> Line:
    line = {"seq": seq, **entry, "prev": prev}
    return {**line, "hash": sha256(canonical(line, "hash"))}


class Tampered(Exception):
    """Says which entry, and what happened to it."""


@dataclass(frozen=True)
class Verified:
    tenant: str
    run_id: str
    entries: int
    status: str
    """The run's status at the last seal."""
    values: int | None = None
    """How many stored values and files were checked; None if only the log was."""
    absent: int = 0
    """How many things that have the shape of a file were not stored when they were sealed."""


def parse(text: Iterable[str | bytes]) -> list[Line]:
    lines = []
    for number, raw in enumerate(text, 1):
        try:
            line = json.loads(raw, object_pairs_hook=_no_repeats) if raw.strip() else None
        except (ValueError, RecursionError) as problem:
            raise Tampered(f"line {number} was edited or cut off: it is not JSON") from problem
        if line is not None and not isinstance(line, dict):
            raise Tampered(f"line {number} was edited: it is not an entry")
        lines += [] if line is None else [line]
    return lines


def _no_repeats(pairs: list[tuple[str, Any]]) -> Line:
    if len(line := dict(pairs)) < len(pairs):  # A reader and the hash would see different values.
        raise ValueError("a key is repeated")
    return line


def verify(lines: list[Line], public_key: bytes) -> Verified:
    seq, prev, sealed = 0, START, None
    for index, line in enumerate(lines):
        if line.get("type") == SEAL:
            _check_seal(line, seq, prev, sealed, public_key)
            sealed = line
            continue
        seq += 1
        name = f"entry {seq} ({line.get('type')})"
        if line.get("hash") != sha256(canonical(line, "hash")):
            raise Tampered(f"{name} was edited")
        if line.get("seq") != seq:
            if any(earlier == line for earlier in lines[:index]):
                raise Tampered(f"entry {line.get('seq')} is repeated")
            if any(later.get("seq") == seq for later in lines[index:]):
                raise Tampered(
                    f"entry {seq} was reordered: entry {line.get('seq')} is in its place"
                )
            raise Tampered(f"entry {seq} was dropped")
        if line.get("prev") != prev:
            raise Tampered(f"entry {seq - 1} was edited: {name} does not link to it")
        prev = line["hash"]
    if sealed is None or sealed["entries"] != seq:
        raise Tampered(f"the log is cut off after entry {seq}, or was added to: no seal covers it")
    return Verified(sealed["tenant"], sealed["run_id"], seq, sealed["status"])


def _check_seal(seal: Line, seq: int, head: str, earlier: Line | None, public_key: bytes) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = serialization.load_pem_public_key(public_key)
    assert isinstance(key, ec.EllipticCurvePublicKey)
    try:
        signature = base64.b64decode(seal["signature"], validate=True)
        key.verify(signature, canonical(seal, "signature"), ec.ECDSA(hashes.SHA256()))
    except (InvalidSignature, KeyError, TypeError, ValueError) as problem:
        cause = "was edited, or was signed by another deployment"
        raise Tampered(f"the seal after entry {seq} {cause}") from problem
    if seal["number"] != (earlier["number"] if earlier else 0) + 1:
        raise Tampered(f"a seal before entry {seq} was dropped or repeated")
    if seal["entries"] != seq:
        raise Tampered(f"entry {seq + 1} was dropped, or moved: its seal covers {seal['entries']}")
    if seal["head"] != head:
        raise Tampered(f"an entry up to {seq} was edited and linked anew: the signed hash differs")
