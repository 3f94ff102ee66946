"""A DynamoDB table with the keys `pk` and `sk`, in plain Python values."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from boto3.dynamodb.table import BatchWriter
from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random_exponential

from emaos.base.deployment import Deployment
from emaos.store.records import Row, Write

TableName = Literal["runs", "budget", "audit", "calls", "delegation", "memory"]

_encode, _decode = TypeSerializer().serialize, TypeDeserializer().deserialize


class Refused(Exception):
    """A write's condition did not hold. `row` is what was there instead."""

    def __init__(self, row: Row) -> None:
        self.row = row


def _reasons(error: BaseException) -> set[str]:
    if not isinstance(error, ClientError):
        return set()
    cancellations: Any = error.response.get("CancellationReasons", [])
    codes = [error.response["Error"]["Code"], *(reason["Code"] for reason in cancellations)]
    return {code.removesuffix("Exception") for code in codes}


# The SDK retries neither a conflict between transactions nor a throttled one.
_retry_conflicts = retry(
    retry=retry_if_exception(
        lambda e: bool(_reasons(e) & {"TransactionConflict", "ThrottlingError"})
    ),
    wait=wait_random_exponential(0.02, max=1),
    stop=stop_after_delay(15),
    reraise=True,
)


class Table:
    """In expressions, `#x` is the attribute x unless `names` says otherwise, and `:x` a keyword."""

    def __init__(self, deployment: Deployment, name: TableName) -> None:
        self._client = deployment.client("dynamodb")
        self._name = getattr(deployment.resources, f"{name}_table")

    def get(self, pk: str, sk: str) -> Row | None:
        found = self._client.get_item(**self._at(pk, sk), ConsistentRead=True)
        return _row(found["Item"]) if "Item" in found else None

    def get_many(self, pk: str, sks: Iterable[str]) -> dict[str, Row]:
        wanted = [self._at(pk, sk)["Key"] for sk in dict.fromkeys(sks)]
        rows: list[Row] = []
        while wanted:
            request = {self._name: {"Keys": wanted[:100], "ConsistentRead": True}}
            found = self._client.batch_get_item(RequestItems=request)
            rows += map(_row, found["Responses"].get(self._name, []))
            left = found.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys", [])
            wanted = wanted[100:] + left
        return {row["sk"]: row for row in rows}

    def query(self, pk: str, prefix: str = "", **options: Any) -> Iterator[Row]:
        keys = "pk = :pk AND begins_with(sk, :prefix)" if prefix else "pk = :pk"
        options["KeyConditionExpression"] = keys
        return self.pages("query", options, pk=pk, prefix=prefix)

    def between(self, pk: str, first: str, last: str, **options: Any) -> Iterator[Row]:
        request = {"KeyConditionExpression": "pk = :pk AND sk BETWEEN :first AND :last", **options}
        return self.pages("query", request, pk=pk, first=first, last=max(first, last))

    def pages(self, operation: str, request: dict[str, Any], /, **values: Any) -> Iterator[Row]:
        """Every row of a query or scan, read as it is needed."""
        expressions = {key: text for key, text in request.items() if key.endswith("Expression")}
        request = {"TableName": self._name, **request, **_bind(expressions, {}, values)}
        request["ConsistentRead"] = "IndexName" not in request
        for page in self._client.get_paginator(operation).paginate(**request):
            yield from map(_row, page["Items"])

    def update(
        self,
        pk: str,
        sk: str,
        change: str,
        condition: str | None = None,
        names: dict[str, str] | None = None,
        /,
        **values: Any,
    ) -> Row:
        """Change one row, and return it as it then is."""
        expressions = {"UpdateExpression": change, "ConditionExpression": condition}
        request = {**self._at(pk, sk), **_bind(expressions, names or {}, values)}
        request |= {"ReturnValues": "ALL_NEW", "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
        found = self._send("update_item", **request)
        return _row(found["Attributes"])

    def put(self, pk: str, sk: str, row: Row, condition: str | None = None, **values: Any) -> Write:
        item = {key: _encode(value) for key, value in {**row, "pk": pk, "sk": sk}.items()}
        guard = _bind({"ConditionExpression": condition}, {}, values)
        return {"Put": {"TableName": self._name, "Item": item, **guard}}

    def change(self, pk: str, sk: str, change: str, /, **values: Any) -> Write:
        """An update, for a transaction."""
        return {"Update": {**self._at(pk, sk), **_bind({"UpdateExpression": change}, {}, values)}}

    def insert(self, pk: str, sk: str, row: Row) -> Write:
        return self.put(pk, sk, row, "attribute_not_exists(pk)")

    def remove(self, pk: str, sk: str, condition: str | None = None, **values: Any) -> Write:
        return {"Delete": self._at(pk, sk) | _bind({"ConditionExpression": condition}, {}, values)}

    def require(self, pk: str, sk: str) -> Write:
        """Refuses its transaction unless this row exists."""
        exists = {"ConditionExpression": "attribute_exists(pk)"}
        return {"ConditionCheck": self._at(pk, sk) | exists}

    def write(self, *writes: Write) -> None:
        """Make all of these writes, to any tables, or none."""
        if len(writes) == 1:  # A transaction costs twice as much.
            self._send(
                "put_item", **writes[0]["Put"], ReturnValuesOnConditionCheckFailure="ALL_OLD"
            )
        elif writes:
            self._send("transact_write_items", TransactItems=list(writes))

    def delete(self, rows: Iterable[Row]) -> None:
        with BatchWriter(self._name, self._client) as batch:
            for row in rows:
                batch.delete_item(Key=self._at(row["pk"], row["sk"])["Key"])

    @_retry_conflicts
    def _send(self, operation: str, **request: Any) -> Any:
        try:
            return getattr(self._client, operation)(**request)
        except ClientError as error:
            if "ConditionalCheckFailed" in _reasons(error):
                response: Any = error.response
                raise Refused(_row(response.get("Item", {}))) from error
            raise

    def _at(self, pk: str, sk: str) -> dict[str, Any]:
        return {"TableName": self._name, "Key": {"pk": {"S": pk}, "sk": {"S": sk}}}


def _row(item: dict[str, Any]) -> Row:
    return {key: _decode(value) for key, value in item.items()}


def _bind(expressions: dict[str, Any], names: dict[str, str], values: Row) -> dict[str, Any]:
    text = " ".join(filter(None, expressions.values()))
    request = {
        **expressions,
        "ExpressionAttributeNames": {f"#{n}": names.get(n, n) for n in re.findall(r"#(\w+)", text)},
        "ExpressionAttributeValues": {
            f":{name}": _encode(values[name]) for name in re.findall(r":(\w+)", text)
        },
    }
    return {key: value for key, value in request.items() if value}
