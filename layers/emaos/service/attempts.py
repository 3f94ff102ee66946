"""A step's attempts, as the audit log tells them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from emaos.audit.chain import Line
from emaos.store.blobs import Blobs
from emaos.store.events import (
    ModelLost,
    ResultReused,
    StepApproved,
    StepCancelled,
    StepCompleted,
    StepFailed,
    StepReady,
    StepRejected,
    StepSkipped,
    WorkDiscarded,
)

_ENDINGS = (
    StepApproved.type,
    StepRejected.type,
    StepFailed.type,
    StepSkipped.type,
    StepCancelled.type,
)
_REMARKS = (
    StepFailed.type,
    StepCancelled.type,
    WorkDiscarded.type,
    ResultReused.type,
    ModelLost.type,
)
"""These may follow the end of an attempt without beginning another."""


@dataclass
class Attempt:
    number: int
    entries: list[Line] = field(default_factory=list)

    def last(self, *types: str) -> Line | None:
        return next((e for e in reversed(self.entries) if e["type"] in types), None)

    @property
    def outcome(self) -> str:
        ending = self.last(*_ENDINGS, WorkDiscarded.type)
        return ending["type"].partition(".")[2] if ending else "running"

    @property
    def produced(self) -> Line | None:
        return self.last(StepCompleted.type, ResultReused.type)

    @property
    def verdict(self) -> Line | None:
        """The critic's score and feedback."""
        judged = self.last(StepApproved.type, StepRejected.type)
        return judged if judged and ("score" in judged or "feedback" in judged) else None


def attempts_of(path: str, log: Iterable[Line], blobs: Blobs) -> list[Attempt]:
    """Each entry comes with the values that it names by hash."""
    own = (e for e in log if e["step_id"] == path and e["type"] != StepReady.type)
    with ThreadPoolExecutor(8) as pool:
        entries = list(pool.map(blobs.with_values, own))
    attempts: list[Attempt] = []
    for entry in entries:
        is_over = not attempts or attempts[-1].outcome != "running"
        if not attempts or (is_over and entry["type"] not in _REMARKS):
            attempts.append(Attempt(len(attempts) + 1))
        attempts[-1].entries.append(entry)
    return attempts
