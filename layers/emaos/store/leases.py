"""How the watchdog tells a slow worker from a lost one."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from emaos.store.records import FORMAT, StepRecord
from emaos.store.run_store import RunStore

LEASE_SECONDS = 30
RENEW_WITHIN = 20
_PREFIX = "lease#"


class Lease:
    """Kept apart from the step's record, so that the tools function can renew it too."""

    def __init__(self, store: RunStore, path: str, generation: int, until: float) -> None:
        self._store, self._key, self.until = store, _key(path, generation), until

    def renew(self, pause: float = 0) -> None:
        """Cover a pause of this many seconds and a little more, writing only if that is needed."""
        if self.until < time.time() + pause + RENEW_WITHIN:
            self.until = time.time() + pause + LEASE_SECONDS
            row = {"format": FORMAT, "until": int(self.until)}
            self._store.calls.write(self._store.calls.put(self._store.pk, self._key, row))

    @contextmanager
    def kept(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(5):
                self.renew()

        self.renew()
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def expired(store: RunStore, records: Iterable[StepRecord]) -> list[StepRecord]:
    now = time.time()
    late = {_key(r.path, r.generation): r for r in records if r.alive_until < now}
    leases = store.calls.get_many(store.pk, late)
    return [r for key, r in late.items() if key not in leases or leases[key]["until"] < now]


def held(store: RunStore, records: Sequence[StepRecord]) -> list[StepRecord]:
    """Those for which a worker of any generation may be at work. One in a long pause is not."""
    rows, now = list(store.calls.query(store.pk, _PREFIX)) if records else [], time.time()
    live = (row["sk"] for row in rows if now < row["until"] < now + LEASE_SECONDS + RENEW_WITHIN)
    paths = {key.removeprefix(_PREFIX).rpartition("#")[0] for key in live}
    return [record for record in records if record.alive_until > now or record.path in paths]


def _key(path: str, generation: int) -> str:
    return f"{_PREFIX}{path}#{generation}"
