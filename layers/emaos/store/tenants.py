"""What belongs to a tenant beyond one run: its list of runs, its tools' values, and erasure."""

import json
import math
from collections.abc import Iterator
from typing import Any, get_args

from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.store.blobs import USED
from emaos.store.records import FORMAT, RunRecord
from emaos.store.run_store import RunStore
from emaos.store.table import Table, TableName
from emaos.store.uploads import Uploads

BY_TENANT, UNFINISHED_RUNS = "by_tenant", "unfinished"
"""The indexes of the runs table."""


def indexed_runs(deployment: Deployment, index: str) -> Iterator[RunStore]:
    """Those of every tenant."""
    for row in Table(deployment, "runs").pages("scan", {"IndexName": index}):
        yield RunStore(deployment, *row["pk"].split("#"))


class Tenant:
    def __init__(self, deployment: Deployment, name: str) -> None:
        self._deployment, self._name, self._runs = deployment, name, Table(deployment, "runs")

    def runs(self, before: RunRecord | None = None) -> Iterator[RunRecord]:
        """Newest first, read as they are needed."""
        query = {
            "IndexName": BY_TENANT,
            "KeyConditionExpression": "#tenant = :tenant AND #created < :before",
            "ScanIndexForward": False,
            "Limit": 50,
        }
        limit = before.indexed()["created"] if before else "9" * 20
        rows = self._runs.pages("query", query, tenant=self._name, before=limit)
        return map(RunRecord.from_row, rows)

    def unfinished_ids(self) -> Iterator[str]:
        query = {"IndexName": UNFINISHED_RUNS, "KeyConditionExpression": "#unfinished = :tenant"}
        for row in self._runs.pages("query", query, tenant=self._name):
            yield row["pk"].partition("#")[2]

    def every_run(self) -> list[RunRecord]:
        """From the table itself, since an index might lag."""
        own = {"FilterExpression": "begins_with(pk, :own) AND attribute_exists(created)"}
        return list(map(RunRecord.from_row, self._runs.pages("scan", own, own=f"{self._name}#")))

    def delete(self) -> int:
        """Returns how much there was. The runs table goes first: no work starts without a run."""
        keys = {"FilterExpression": "begins_with(pk, :own)", "ProjectionExpression": "pk, sk"}
        found = Uploads(self._deployment, self._name).abort_all()
        for table in _tables(self._deployment):
            table.delete(rows := list(table.pages("scan", keys, own=f"{self._name}#")))
            found += len(rows)
        prefixes = (f"{area}/{self._name}/" for area in ("data", "inbox", "outbox", "uploads"))
        return found + sum(delete_objects(self._deployment, prefix) for prefix in prefixes)


class TenantStore:
    """Small JSON values that outlast the run, and belong to its tenant."""

    def __init__(self, deployment: Deployment, tenant: str) -> None:
        self._table, self._pk = Table(deployment, "calls"), f"{tenant}##store"

    def get(self, key: str) -> Any:
        row = self._table.get(self._pk, key)
        return json.loads(row["body"]) if row else None

    def put(self, key: str, value: Any) -> None:
        row = {"format": FORMAT, "body": to_json(value)}
        self._table.write(self._table.put(self._pk, key, row))

    def add(self, key: str, value: Any) -> Any:
        """Store the value unless the key has one, and return whichever it has now."""
        change = "SET #format = :format, #body = if_not_exists(#body, :body)"
        row = self._table.update(self._pk, key, change, format=FORMAT, body=to_json(value))
        return json.loads(row["body"])

    def items(self, prefix: str = "") -> list[tuple[str, Any]]:
        return [(row["sk"], json.loads(row["body"])) for row in self._table.query(self._pk, prefix)]


def delete_run(store: RunStore) -> None:
    for record in store.all_steps():
        store.runs.delete(store.runs.query(f"{store.pk}#{record.path}"))
    for table in _tables(store.deployment):  # The run's own row goes last, so a retry finds it.
        table.delete(row for row in table.query(store.pk) if "created" not in row)
    store.runs.delete([{"pk": store.pk, "sk": "run"}])


def _tables(deployment: Deployment) -> list[Table]:
    return [Table(deployment, name) for name in get_args(TableName)]


def delete_objects(deployment: Deployment, prefix: str, unused_since: float = math.inf) -> int:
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
