"""What memory has yet to learn from. A note is written in the transaction that ends a step.

The step's event only hastens its reading: whoever asks memory first reads the notes that are left.
"""

import secrets
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.store.events import Event, ResultReused, StepApproved, StepFailed, StepRejected
from emaos.store.records import FORMAT, Write
from emaos.store.table import Table

_TEACHING = (StepApproved, StepRejected, StepFailed, ResultReused)


class Note(BaseModel):
    pk: str
    sk: str
    steps: list[tuple[str, str, int]]
    """Each event's type, step and time."""

    @property
    def run_id(self) -> str:
        return self.sk.partition("#")[0]


class Notes:
    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._table, self._pk = Table(deployment, "runs"), f"{tenant}##notes"

    def about(self, run_id: str, events: Sequence[Event]) -> list[Write]:
        if not (teaching := [event for event in events if isinstance(event, _TEACHING)]):
            return []
        teaching[-1].is_for_memory = True
        key = f"{run_id}#{teaching[0].time_ns:020}#{secrets.token_hex(4)}"
        steps = [[event.type, event.step_id, event.time_ns] for event in teaching]
        return [self._table.insert(self._pk, key, {"format": FORMAT, "steps": steps})]

    def unread(self, run_id: str | None = None) -> Iterator[Note]:
        return map(Note.model_validate, self._table.query(self._pk, f"{run_id}#" if run_id else ""))

    def remove(self, note: Note) -> None:
        self._table.delete([dict(note)])
