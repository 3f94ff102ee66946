"""Work across runs: going on after a restart, retention, and erasing a tenant."""

import time
from collections import defaultdict
from collections.abc import Callable

from emaos.base.deployment import Deployment
from emaos.base.errors import Conflict
from emaos.engine import stopping, watchdog
from emaos.service.draining import drain
from emaos.store import tenants
from emaos.store.blobs import Blobs
from emaos.store.cache import ResultCache
from emaos.store.inbox import Queue
from emaos.store.run_store import RunStore

DAY = 86_400
LINGERING_SECONDS = 1800
"""No invocation outlives its run by this long."""
QUIET_SECONDS = 2
"""For a function that read a run just before it was deleted, and is about to write."""
ERASING_ROUNDS = 10


def recover(deployment: Deployment) -> None:
    """Go on with every unfinished run, after all executions were lost together."""
    for store in tenants.indexed_runs(deployment, tenants.UNFINISHED_RUNS):
        watchdog.revive(store)


def erase(
    deployment: Deployment, tenant: str, on_wait: Callable[[str], object] = lambda run_id: None
) -> None:
    """Delete all that is stored for a tenant. `on_wait` is told of each run that holds that up.

    No condition can fence a write to S3, so the work in flight must end first.
    """
    for _ in range(ERASING_ROUNDS):
        # The inbox's queue goes first, or each cancelled run would make room for another.
        queued = Queue(deployment, tenant).clear()
        for store in _stop_runs(deployment, tenant):
            drain(store, on_wait)
        if not (tenants.Tenant(deployment, tenant).delete() or queued):
            return
        time.sleep(QUIET_SECONDS)
    cause = f"something keeps storing new data for tenant '{tenant}'"
    raise Conflict(cause, fix="stop what starts its runs or uploads its files, then erase it")


def _stop_runs(deployment: Deployment, tenant: str) -> list[RunStore]:
    """Returns those that may still have work in flight."""
    stores = []
    for run in tenants.Tenant(deployment, tenant).every_run():
        store = RunStore(deployment, tenant, run.id)
        if not run.is_over:
            stopping.cancel(store, "erasure")
        if not run.finished or time.time() < run.finished + LINGERING_SECONDS:
            stores.append(store)
    return stores


def prune(deployment: Deployment, days: float) -> int:
    """Delete runs that finished over this many days ago, and what only they needed."""
    cutoff, deleted = time.time() - days * DAY, 0
    needed_since: dict[str, float] = defaultdict(lambda: cutoff)
    for store in list(tenants.indexed_runs(deployment, tenants.BY_TENANT)):
        run = store.find_run()
        if run and run.finished and run.finished < cutoff:
            tenants.delete_run(store)
            deleted += 1
            needed_since.setdefault(store.tenant, cutoff)
        elif run:  # A minute's margin, for the clocks of S3 and of whoever started the run.
            needed_since[store.tenant] = min(needed_since[store.tenant], run.oldest_blob - 60)
    for tenant, since in needed_since.items():
        ResultCache(deployment, tenant).expire(cutoff)
        tenants.delete_objects(deployment, Blobs(deployment, tenant).prefix, unused_since=since)
    return deleted
