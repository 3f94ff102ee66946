"""All that the stack holds for a tenant."""

from typing import get_args

from emaos.store.table import Table, TableName


def stored_for(app, tenant):
    deployment = app.client.service().deployment
    tables = get_args(TableName)
    rows = [row for name in tables for row in Table(deployment, name).pages("scan", {})]
    pages = deployment.client("s3").get_paginator("list_objects_v2")
    objects = pages.paginate(Bucket=deployment.resources.bucket).search("Contents[].Key")
    return [f"{row['pk']} {row['sk']}" for row in rows if row["pk"].startswith(f"{tenant}#")] + [
        key for key in objects if key and key.split("/")[1:2] == [tenant]
    ]
