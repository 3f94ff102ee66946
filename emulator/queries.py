"""Makes a DynamoDB query cost what it returns. ministack sorts and tests the whole partition.

Each partition that was queried is kept in order. ministack's own query then runs on the few items
that can be on the page, so validation, filters and paging stay its own.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from ministack.services import dynamodb
from sortedcontainers import SortedList

from .patching import around, replace

SMALL = 16  # partitions up to this size are left to ministack

Item = dict[str, Any]


class Order:
    """One partition of a table or index, as (sort values, partition key, sort key)."""

    def __init__(self, table: Item, sort_name: str, keys: list[tuple[str, str]]) -> None:
        self._fields = dynamodb._index_order_keys(table, sort_name)
        self._items = table["items"]
        self._entries = SortedList(self._entry(self._items[p][s], (p, s)) for p, s in keys)

    def add(self, item: Item, key: tuple[str, str]) -> None:
        self._entries.add(self._entry(item, key))

    def discard(self, item: Item, key: tuple[str, str]) -> None:
        self._entries.discard(self._entry(item, key))

    def matching(self, request: Item, operator: str, operands: list[Item]) -> Iterator[Item]:
        """The items that meet the condition on the sort key, in order, after the cursor."""
        values = [dynamodb._sort_key_value(operand, self._fields[0][1]) for operand in operands]
        entries, start, stop = self._entries, 0, len(self._entries)

        def before(value: Any) -> int:
            return int(entries.bisect_left(((value,),)))

        def after(value: Any) -> int:
            return int(entries.bisect_left(((value, _Last()),)))

        if operator in ("EQ", "GE", "between", "begins_with"):
            start = before(values[0])
        if operator in ("EQ", "LE", "between"):
            stop = after(values[-1])
        if operator == "GT":
            start = after(values[0])
        if operator == "LT":
            stop = before(values[0])
        if operator == "begins_with":
            stop = before(values[0] + "\U0010ffff" * 1024)  # past the longest key

        forward = request.get("ScanIndexForward", True)
        if cursor := request.get("ExclusiveStartKey"):
            position = self._entry(cursor, ())[0]
            if forward:
                start = max(start, entries.bisect_left((position, _Last())))
            else:
                stop = min(stop, entries.bisect_left((position,)))
        for _, partition, sort in entries.islice(start, stop, reverse=not forward):
            yield self._items[partition][sort]

    def _entry(self, item: Item, key: tuple[str, ...]) -> tuple[Any, ...]:
        return tuple(dynamodb._index_order_value(item, *field) for field in self._fields), *key


class _Last:
    def __gt__(self, other: object) -> bool:
        return True


_orders: dict[tuple[str, str | None, str], Order] = {}


def install() -> None:
    # Each expression would be parsed several times a request, and again for each item.
    tokenize = lru_cache(4096)(dynamodb._tokenize)
    replace(dynamodb, "_tokenize", lambda expression: list(tokenize(expression)))
    replace(dynamodb, "_condition_syntax_error", lru_cache(4096)(dynamodb._condition_syntax_error))

    @around(dynamodb, "_index_item")
    def _(index_item: Any, table: Item, partition: str, sort: str, item: Item, add: bool) -> None:
        index_item(table, partition, sort, item, add)
        places = [(None, partition)]
        for name, *schema in dynamodb._index_key_schemas(table):
            places.append((name, dynamodb._index_partition(item, *schema)))
        for place in places:
            if order := _orders.get((table["TableId"], *place)):
                (order.add if add else order.discard)(item, (partition, sort))

    @around(dynamodb, "_update_table")
    def _(update_table: Any, request: Item) -> Any:
        with dynamodb._lock:
            _orders.clear()  # an index may come back with other keys
            return update_table(request)

    @around(dynamodb, "_query")
    def _(query: Any, request: Item) -> Any:
        try:
            name = request["TableName"]
            table = dynamodb._tables[name]
            page = _page(table, request)
        except (KeyError, IndexError, TypeError, ValueError):
            page = None  # a malformed request, which ministack answers as AWS would
        if page is None:
            return query(request)
        items: dict[str, Item] = {}
        for item in page:
            partition, sort = _key(table, item)
            items.setdefault(partition, {})[sort] = item
        dynamodb._tables[name] = {**table, "items": items, dynamodb._INDEX_MEMBERS: None}
        try:
            return query(request)
        finally:
            dynamodb._tables[name] = table


def _page(table: Item, request: Item) -> list[Item] | None:
    """The items that a query reads, up to the one that overfills its page."""
    index = request.get("IndexName")
    [hash_name], [sort_name] = dynamodb._index_key_lists(
        dynamodb._index_def(table, index) or {} if index else table
    )
    conditions = _conditions(request)
    partition = dynamodb._extract_key_val(conditions[hash_name][1][0])
    members = (dynamodb._index_members(table)[index] if index else table["items"]).get(
        partition, {}
    )
    if len(members) <= SMALL:
        return None
    if (place := (table["TableId"], index, partition)) not in _orders:
        keys = list(members) if index else [(partition, sort) for sort in members]
        _orders[place] = Order(table, sort_name, keys)

    page, size = [], 0
    matching = _orders[place].matching(request, *conditions.get(sort_name, ("", [])))
    for item in islice(matching, request.get("Limit")):
        page.append(item)
        size += dynamodb._item_size_bytes(dynamodb._apply_index_projection(item, table, index))
        if size > dynamodb._DDB_PAGE_SIZE_BYTES:
            break
    return page


def _conditions(request: Item) -> dict[str, tuple[str, list[Item]]]:
    """For each key attribute, its operator and operands."""
    tokens = dynamodb._tokenize(request["KeyConditionExpression"])
    bare = [token for token in tokens if token[0] not in ("LPAREN", "RPAREN", "COMMA")]
    conditions = {}
    for first, second, *rest in dynamodb._key_condition_clauses(bare):
        if first[1].lower() == "begins_with":
            first, second = second, first
        operator = second[1].lower() if second[0] == "IDENT" else second[0]
        if operator not in ("EQ", "LT", "LE", "GT", "GE", "between", "begins_with"):
            raise ValueError(operator)
        values = request["ExpressionAttributeValues"]
        name = request.get("ExpressionAttributeNames", {}).get(first[1], first[1])
        conditions[name] = operator, [values[text] for kind, text in rest if kind == "VALUE_REF"]
    return conditions


def _key(table: Item, item: Item) -> tuple[str, str]:
    partition = dynamodb._extract_key_val(item[table["pk_name"]])
    sort = dynamodb._extract_key_val(item[table["sk_name"]]) if table["sk_name"] else "__no_sort__"
    return partition, sort
