"""Puts every write on disk before it is acknowledged. ministack alone saves only at a clean stop.

DynamoDB items and SQS messages are journalled one by one, and S3 objects are files. The services
that hold keys, secrets and users are small, and are saved whole after each change. The rest is what
the template declares, and is saved at the checkpoint that follows a deployment.
"""

import errno
import json
import os
import re
from pathlib import Path
from typing import Any

from ministack import app
from ministack.core.persistence import _json_default, _json_object_hook
from ministack.services import dynamodb, lambda_svc, s3, sqs, stepfunctions

from . import queues
from .journal import Journal, halt
from .patching import around, replace

SAVED_AT_ONCE = ("cognito", "kms", "secretsmanager", "ssm")
READS = re.compile(r"(Admin)?(Get|List)|BatchGet|Describe|Sign$|Verify$|..crypt|GenerateDataKey")
TABLE_CHANGES = ("CreateTable", "UpdateTable", "DeleteTable", "UpdateTimeToLive")


class State:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def checkpoint(self) -> None:
        self.save(*app._build_persistence_save_dict())

    def save(self, *services: str) -> None:
        states = app._build_persistence_save_dict()
        with self._journal.lock:
            for name in services:
                self._journal.note_service(name, json.dumps(states[name](), default=_json_default))
            self._journal.commit()

    def restore(self) -> None:
        saved = self._journal.services()
        for name, module in app._state_map.items():
            if name in saved and (state := json.loads(saved[name], object_hook=_json_object_hook)):
                app._get_module(module).load_persisted_state(state)
        for table in dynamodb._tables.all_values():
            for (_, partition, sort), item in self._journal.items(table["TableId"]):
                table["items"][partition][sort] = item
            dynamodb._items_replaced(table)


def install(journal: Journal) -> State:
    state = State(journal)
    _save_definitions_only()
    _journal_items(journal, state)
    _sync_objects()
    for service in SAVED_AT_ONCE:
        _save_after_changes(service, state)
    with journal.lock:  # restoring starts the thread that feeds queues to functions
        replace(sqs, "_queues_lock", journal.lock)
        state.restore()
        queues.install(journal)
    return state


def _save_definitions_only() -> None:
    replace(lambda_svc, "_externalize_code_zip", lambda *_: None)  # code goes in the journal too
    replace(stepfunctions, "get_state", lambda: {"state_machines": stepfunctions._state_machines})

    @around(dynamodb, "get_state")
    def _(_original: Any) -> Any:
        tables = type(dynamodb._tables)()
        for (account, region, name), table in dynamodb._tables.all_items():
            definition = {**table, "items": {}}
            definition.pop(dynamodb._INDEX_MEMBERS, None)
            tables.set_scoped(account, region, name, definition)
        settings = {
            "ttl_settings": dynamodb._ttl_settings,
            "pitr_settings": dynamodb._pitr_settings,
        }
        return {"tables": tables, "tags": dynamodb._tags, **settings}


def _journal_items(journal: Journal, state: State) -> None:
    # Requests run one at a time on the event loop, but state machines and the expiry of items
    # reach the tables from threads. One lock makes every operation atomic.
    replace(dynamodb, "_lock", journal.lock)

    @around(dynamodb, "_set_item")
    def _(set_item: Any, table: Any, partition: str, sort: str, item: Any) -> Any:
        journal.note_item((table["TableId"], partition, sort), item)
        return set_item(table, partition, sort, item)

    @around(dynamodb, "_remove_item")
    def _(remove_item: Any, table: Any, partition: str, sort: str) -> Any:
        journal.note_item((table["TableId"], partition, sort), None)
        return remove_item(table, partition, sort)

    @around(dynamodb, "handle_request")
    async def _(handle: Any, method: str, path: str, headers: Any, *rest: Any) -> Any:
        with journal.lock:
            response = await handle(method, path, headers, *rest)  # never suspends
        if _operation(headers) in TABLE_CHANGES:
            state.save("dynamodb")
        await journal.settle()  # reads wait too: they may have seen another's write
        return response

    @around(stepfunctions, "_invoke_dynamodb")
    def _(invoke: Any, *arguments: Any) -> Any:
        with journal.lock:
            try:
                return invoke(*arguments)
            finally:
                journal.commit()


def _save_after_changes(service: str, state: State) -> None:
    async def handle_and_save(handle: Any, method: str, path: str, headers: Any, *rest: Any) -> Any:
        response = await handle(method, path, headers, *rest)
        if method != "GET" and not READS.match(_operation(headers)):
            state.save(service)
        return response

    around(app._get_module(service), "handle_request")(handle_and_save)


def _sync_objects() -> None:
    @around(s3, "_atomic_write")
    def _(_original: Any, name: str, data: bytes | str, *, text: bool = False) -> None:
        draft = Path(f"{name}.tmp")
        try:
            with draft.open("w" if text else "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(name)
            folder = os.open(draft.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS):
                halt()  # ministack would log this, and acknowledge the object
            raise


def _operation(headers: dict[str, str]) -> str:
    return headers.get("x-amz-target", "").rpartition(".")[2]
