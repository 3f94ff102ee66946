"""A circuit breaker for each tool: one that a run's agents share, and one for its tool steps."""

import time

from emaos.store.calls import CallRecord
from emaos.store.records import FORMAT, Row
from emaos.store.run_store import RunStore
from emaos.store.table import Refused

BREAKERS = "breakers"
FAILURES = 5
PROBE_AFTER_SECONDS = 10
PATIENCE_SECONDS = 45
"""How long tool steps wait for a probe to succeed."""


class Breaker:
    def __init__(self, store: RunStore, record: CallRecord, row: Row) -> None:
        """`row` holds all of the run's breakers, as they were when the invocation began."""
        request = record.request
        self._table, self._key, self._row = store.calls, (store.pk, BREAKERS), row
        name = f"{request.name}#{'agents' if request.by_agent else 'steps'}#{record.resumes}"
        self._names = {field: f"{name}#{field}" for field in ("failures", "tried", "opened")}
        self.explanation = f"{request.name} failed {FAILURES} times in a row"
        self.explanation += ", and is switched off for now"

    def _get(self, field: str) -> int:
        return int(self._row.get(self._names[field], 0))

    @property
    def is_open(self) -> bool:
        return self._get("failures") >= FAILURES

    @property
    def open_for(self) -> float:
        return time.time() - self._get("opened")

    @property
    def next_probe_in(self) -> int:
        return max(1, self._get("tried") + PROBE_AFTER_SECONDS - int(time.time()))

    def lets_through(self) -> bool:
        """While it is open, one caller wins each probe."""
        if not self.is_open:
            return True
        now = int(time.time())
        due = now - PROBE_AFTER_SECONDS
        is_due = self._get("tried") <= due
        return is_due and self._update("#tried = :now", "#tried <= :due", due=due)

    def note(self, *, failed: bool) -> None:
        if not failed:
            if self._get("failures"):
                self._update("#failures = :none")
            return
        count = "#failures = if_not_exists(#failures, :none) + :one, #tried = :now"
        is_closed = "attribute_not_exists(#failures) OR #failures < :most"
        if not self._update(f"{count}, #opened = :now", is_closed, most=FAILURES):
            self._update(count)

    def _update(self, change: str, condition: str | None = None, **values: int) -> bool:
        values |= {"none": 0, "one": 1, "now": int(time.time()), "format": FORMAT}
        change = f"SET {change}, #format = :format"
        try:
            self._row = self._table.update(*self._key, change, condition, self._names, **values)
        except Refused:
            return False
        return True
