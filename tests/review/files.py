"""Repositories and advisories, written in place."""

import json

from emaos import File
from emaos.base.encoding import sha256
from emaos_workflows.code_review.changes import Changes
from emaos_workflows.code_review.repository import Repository


def repository(files):
    """One that needs no stack."""
    made = []
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        made.append(File(sha256=sha256(data), name=name, size=len(data), media_type="text/plain"))
        made[-1].__dict__["bytes"] = data
    return Repository(made)


def changes(files, base=None):
    return Changes(repository(files), repository(base or {}))


def advisory(id, name, *events, ecosystem="PyPI", versions=(), **fields):
    """Events are written as `introduced 1.0`."""
    ranges = [{"type": "ECOSYSTEM", "events": [dict([event.split()]) for event in events]}]
    package = {"ecosystem": ecosystem, "name": name}
    affected = {"package": package, "ranges": ranges, "versions": list(versions)}
    return {"id": id, "affected": [affected], **fields}


def as_files(*advisories):
    return {f"{record['id']}.json": json.dumps(record) for record in advisories}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
