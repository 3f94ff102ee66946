"""Work across runs: going on after a restart, retention, and erasing a tenant."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from emaos.base.deployment import Deployment
from emaos.base.errors import Conflict
from emaos.engine import stopping, watchdog
from emaos.service.draining import drain
from emaos.store.blobs import USED, Blobs
from emaos.store.records import RunRecord
from emaos.store.run_store import RunStore
from emaos.store.table import Table

DAY = 86_400
BY_TENANT, UNFINISHED = "by_tenant", "unfinished"
LINGERING_SECONDS = 1800
"""No invocation outlives its run by this long."""
QUIET_SECONDS = 2
"""For a function that read a run just before it was deleted, and is about to write."""
ERASING_ROUNDS = 10


def _indexed(deployment: Deployment, index: str) -> Iterator[RunStore]:
    for row in Table(deployment, deployment.resources.runs_table).pages(
        "scan", {"IndexName": index}
    ):
        yield RunStore(deployment, *row["pk"].split("#"))


def recover(deployment: Deployment) -> None:
    """Go on with every unfinished run, after all executions were lost together."""
    for store in _indexed(deployment, UNFINISHED):
        watchdog.revive(store)


def erase(
    deployment: Deployment, tenant: str, on_wait: Callable[[str], object] = lambda run_id: None
) -> None:
    """Delete all that is stored for a tenant. `on_wait` is told of each run that holds that up.

    No condition can fence a write to S3, so the work in flight must end first.
    """
    runs = Table(deployment, deployment.resources.runs_table)
    for _ in range(ERASING_ROUNDS):
        # The inbox's queue goes first, or each cancelled run would make room for another.
        runs.delete(queued := list(runs.query(f"{tenant}##inbox")))
        for store in _stop_runs(deployment, tenant):
            drain(store, on_wait)
        if not (_delete_tenant(deployment, tenant) or queued):
            return
        time.sleep(QUIET_SECONDS)
    cause = f"something keeps storing new data for tenant '{tenant}'"
    raise Conflict(cause, fix="stop what starts its runs or uploads its files, then erase it")


def _stop_runs(deployment: Deployment, tenant: str) -> list[RunStore]:
    """Returns those that may still have work in flight."""
    table, stores = Table(deployment, deployment.resources.runs_table), []
    own = {"FilterExpression": "begins_with(pk, :own) AND attribute_exists(created)"}
    for row in list(table.pages("scan", own, own=f"{tenant}#")):  # An index might lag.
        run = RunRecord.from_row(row)
        store = RunStore(deployment, tenant, run.id)
        if not run.is_over:
            stopping.cancel(store, "erasure")
        if not run.finished or time.time() < run.finished + LINGERING_SECONDS:
            stores.append(store)
    return stores


def _delete_tenant(deployment: Deployment, tenant: str) -> int:
    """Returns how much there was. The runs table goes first: no work starts without a run."""
    found, keys = 0, {"FilterExpression": "begins_with(pk, :own)", "ProjectionExpression": "pk, sk"}
    for table in _tables(deployment):
        table.delete(rows := list(table.pages("scan", keys, own=f"{tenant}#")))
        found += len(rows)
    areas = ("data", "inbox", "outbox", "uploads")
    return found + sum(_delete_objects(deployment, f"{area}/{tenant}/") for area in areas)


def prune(deployment: Deployment, days: float) -> int:
    """Delete runs that finished over this many days ago, and what only they needed."""
    cutoff, deleted = time.time() - days * DAY, 0
    needed_since: dict[str, float] = defaultdict(lambda: cutoff)
    for store in list(_indexed(deployment, BY_TENANT)):
        run = store.find_run()
        if run and run.finished and run.finished < cutoff:
            _delete_run(store, run)
            deleted += 1
            needed_since.setdefault(store.tenant, cutoff)
        elif run:  # A minute's margin, for the clocks of S3 and of whoever started the run.
            needed_since[store.tenant] = min(needed_since[store.tenant], run.oldest_blob - 60)
    runs = Table(deployment, deployment.resources.runs_table)
    for tenant, since in needed_since.items():
        runs.delete(row for row in runs.query(cache.partition(tenant)) if row["kept"] < cutoff)
        _delete_objects(deployment, Blobs(deployment, tenant).prefix, unused_since=since)
    return deleted


def _delete_run(store: RunStore, run: RunRecord) -> None:
    for record in store.all_steps():
        store.runs.delete(store.runs.query(f"{store.pk}#{record.path}"))
    for table in _tables(store.deployment):  # The run's own row goes last, so a retry finds it.
        table.delete(row for row in table.query(store.pk) if "created" not in row)
    store.runs.delete([{"pk": store.pk, "sk": run.key}])


def _tables(deployment: Deployment) -> list[Table]:
    names = deployment.resources.model_dump().items()
    return [Table(deployment, name) for field, name in names if field.endswith("_table")]


def _delete_objects(deployment: Deployment, prefix: str, unused_since: float = math.inf) -> int:
    s3, bucket = deployment.client("s3"), deployment.resources.bucket
    pages = list(s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=prefix))
    listed = [[*page.get("Versions", []), *page.get("DeleteMarkers", [])] for page in pages]
    recent = (v for page in listed for v in page if v["LastModified"].timestamp() >= unused_since)
    in_use = {key for v in recent for key in (v["Key"], v["Key"].partition(USED)[0])}
    for page in listed:
        versions = (version for version in page if version["Key"] not in in_use)
        if objects := [{"Key": v["Key"], "VersionId": v["VersionId"]} for v in versions]:
            done = s3.delete_objects(Bucket=bucket, Delete={"Objects": objects, "Quiet": True})
            if errors := done.get("Errors"):
                raise PermissionError(f"{errors[0]['Key']} was not deleted: {errors[0]['Message']}")
    return sum(version["Key"] not in in_use for page in listed for version in page)
