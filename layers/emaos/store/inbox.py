"""A tenant's unfinished uploads, in the order of their arrival.

Only the first few may run. Since an entry never moves back, that limit needs no lock.
"""

import contextlib
from collections.abc import Iterator
from itertools import islice

from emaos.base.deployment import Deployment
from emaos.store.records import FORMAT
from emaos.store.table import Refused, Table
from emaos.store.uploads import InboxUpload

_QUEUED = "queued#"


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
