"""Uploads to the inbox, and each tenant's queue of those that are unfinished.

Only the first few may run. Since an entry never moves back, that limit needs no lock.
"""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest
from emaos.base.errors import UserError
from emaos.store.blobs import Ref
from emaos.store.names import checked_name
from emaos.store.records import FORMAT
from emaos.store.table import Refused, Table

_QUEUED = "queued#"


INBOX = "inbox/"
RUN_PREFIX = "s3-"


class InboxUpload(BaseModel):
    format: int = 1
    key: str
    run_id: str
    """The same for every event about this upload, and for no other upload."""
    order: str
    """Sorts the uploads to one key."""
    input: Ref | None = None
    position: int = 0
    """Its place in the tenant's queue."""
    reported: str = ""
    """The state of its run that the outbox was last given."""

    @classmethod
    def of(cls, key: str, found: dict[str, Any], sequencer: str = "") -> "InboxUpload":
        """From what S3 says of the object, so that it can be known again without its event."""
        modified: datetime = found["LastModified"]
        second = int(modified.timestamp())
        identity = digest(key, found.get("VersionId") or "null", found["ETag"], second)
        order = f"{second:012}-{sequencer:0>32}"
        return cls(key=key, run_id=RUN_PREFIX + identity[:24], order=order)

    @property
    def tenant(self) -> str:
        return checked_name("tenant", self._parts[0])

    @property
    def workflow(self) -> str:
        return self._parts[1]

    @property
    def name(self) -> str:
        return self._parts[2]

    @property
    def _parts(self) -> list[str]:
        parts = self.key.removeprefix(INBOX).split("/", 2)
        if len(parts) < 3:
            fix = f"upload to {INBOX}TENANT/WORKFLOW/NAME"
            raise UserError("the key names no tenant and workflow", fix=fix)
        return parts


class Queue:
    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._table, self._pk = Table(deployment, "runs"), f"{tenant}##inbox"

    def find(self, run_id: str) -> InboxUpload | None:
        """An upload stays known after it has left the queue, so it never runs again."""
        row = self._table.get(self._pk, f"upload#{run_id}")
        return InboxUpload.model_validate_json(row["body"]) if row else None

    def join(self, upload: InboxUpload) -> None:
        table, pk = self._table, self._pk
        while not self.find(upload.run_id):
            last = int((table.get(pk, "tail") or {"position": 0})["position"])
            upload.position = last + 1
            row = {"format": FORMAT, "body": upload.model_dump_json()}
            known = {**row, "body": upload.model_dump_json(exclude={"input"})}
            tail = {"format": FORMAT, "position": upload.position}
            is_tail = "attribute_not_exists(pk) OR #position = :last"
            with contextlib.suppress(Refused):
                table.write(
                    table.put(pk, "tail", tail, is_tail, last=last),
                    table.insert(pk, f"upload#{upload.run_id}", known),
                    table.insert(pk, _key(upload), row),
                )
                return

    def front(self, width: int) -> Iterator[tuple[InboxUpload, bool]]:
        """The first uploads, each with whether its run is known to have started."""
        for row in islice(self._table.query(self._pk, _QUEUED, Limit=width), width):
            yield InboxUpload.model_validate_json(row["body"]), "started" in row

    def note_started(self, upload: InboxUpload) -> None:
        with contextlib.suppress(Refused):  # It has finished already.
            change, is_there = "SET #started = :yes", "attribute_exists(pk)"
            self._table.update(self._pk, _key(upload), change, is_there, yes=True)

    def has_started(self, upload: InboxUpload) -> bool:
        return "started" in (self._table.get(self._pk, _key(upload)) or {})

    def note_reported(self, upload: InboxUpload, state: str) -> None:
        body = upload.model_copy(update={"reported": state}).model_dump_json()
        row = {"format": FORMAT, "body": body}
        self._table.write(self._table.put(self._pk, f"upload#{upload.run_id}", row))

    def clear(self) -> int:
        """Returns how many rows there were."""
        self._table.delete(rows := list(self._table.query(self._pk)))
        return len(rows)

    def leave(self, upload: InboxUpload) -> None:
        self._table.delete([{"pk": self._pk, "sk": _key(upload)}])


def all_queued(deployment: Deployment) -> Iterator[InboxUpload]:
    """Every tenant's. It reads the whole table."""
    table = Table(deployment, "runs")
    for row in table.pages("scan", {"FilterExpression": "begins_with(sk, :kind)"}, kind=_QUEUED):
        yield InboxUpload.model_validate_json(row["body"])


def _key(upload: InboxUpload) -> str:
    return f"{_QUEUED}{upload.position:015}"
