"""What must outlive the emulator, in SQLite: its write-ahead log is atomic and compacts itself."""

import asyncio
import json
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

FORMAT = 1
SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA user_version = {FORMAT};
    CREATE TABLE IF NOT EXISTS services (name TEXT PRIMARY KEY, state TEXT);
    CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, item TEXT);
"""

ItemKey = tuple[str, str, str]
"""A table's id, a partition key and a sort key."""


class Journal:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, check_same_thread=False)
        if self._database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            raise SystemExit(f"{path} was written by a newer emaos")
        self._database.executescript(SCHEMA)
        self.lock = threading.RLock()
        """Held for the whole of an operation, so that no commit takes half of one."""
        self._items: dict[ItemKey, Any] = {}
        self._services: dict[str, str] = {}
        self._has_deleted = False

    def services(self) -> dict[str, str]:
        return dict(self._database.execute("SELECT name, state FROM services"))

    def items(self, table: str) -> Iterator[tuple[ItemKey, Any]]:
        start = json.dumps([table, ""])[:-2]  # what the keys of this table begin with
        rows = "SELECT key, item FROM items WHERE key >= ?1 AND key < ?1 || char(128)"
        for key, item in self._database.execute(rows, [start]):
            yield json.loads(key), json.loads(item)

    def note_item(self, key: ItemKey, item: Any | None) -> None:
        self._items[key] = item

    def note_service(self, name: str, state: str) -> None:
        self._services[name] = state

    async def settle(self) -> None:
        """Returns once all that is noted is on disk. Requests that came together share a write."""
        if self._items or self._services:
            await asyncio.sleep(0)
            self.commit()

    def commit(self) -> None:
        with self.lock:
            try:
                with self._database as database:
                    database.executemany(
                        "REPLACE INTO services VALUES (?, ?)", self._services.items()
                    )
                    for key, item in self._items.items():
                        if item is None:
                            database.execute("DELETE FROM items WHERE key = ?", [json.dumps(key)])
                            self._has_deleted = True
                        else:
                            row = json.dumps(key), json.dumps(item)
                            database.execute("REPLACE INTO items VALUES (?, ?)", row)
            except sqlite3.Error:
                halt()
            self._items.clear()
            self._services.clear()

    def scrub(self) -> None:
        """Empties the write-ahead log, where deleted items can still be read."""
        with self.lock:
            if self._has_deleted:
                self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._has_deleted = False


def halt() -> NoReturn:
    """Memory is ahead of the disk, so any further answer could promise what a restart forgets."""
    logging.exception("Cannot write to the disk; stopping.")
    os._exit(1)
