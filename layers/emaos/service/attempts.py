"""A step's attempts, as the audit log tells them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from emaos.audit.chain import Line
from emaos.base.threads import in_parallel
from emaos.store import events
from emaos.store.blobs import Blobs

_STOPS = (events.StepFailed, events.StepCancelled, events.WorkDiscarded)
_ENDINGS = (events.StepApproved, events.StepRejected, events.StepSkipped, *_STOPS)
_REMARKS = [event.type for event in (*_STOPS, events.ResultReused, events.ModelLost)]
"""These may follow the end of an attempt without beginning another."""


@dataclass
class Attempt:
    number: int
    entries: list[Line] = field(default_factory=list)

    def last(self, *kinds: type[events.Event]) -> Line | None:
        types = [kind.type for kind in kinds]
        return next((e for e in reversed(self.entries) if e["type"] in types), None)

    @property
    def outcome(self) -> str:
        ending = self.last(*_ENDINGS)
        return ending["type"].partition(".")[2] if ending else "running"

    @property
    def produced(self) -> Line | None:
        return self.last(events.StepCompleted, events.ResultReused)

    @property
    def verdict(self) -> Line | None:
        """The critic's score and feedback."""
        judged = self.last(events.StepApproved, events.StepRejected)
        return judged if judged and ("score" in judged or "feedback" in judged) else None


def attempts_of(path: str, log: Iterable[Line], blobs: Blobs) -> list[Attempt]:
    """Each entry comes with the values that it names by hash."""
    own = (e for e in log if e["step_id"] == path and e["type"] != events.StepReady.type)
    attempts: list[Attempt] = []
    for entry in in_parallel(blobs.with_values, own):
        is_over = not attempts or attempts[-1].outcome != "running"
        if not attempts or (is_over and entry["type"] not in _REMARKS):
            attempts.append(Attempt(len(attempts) + 1))
        attempts[-1].entries.append(entry)
    return attempts
