"""Keeps a stack that runs for weeks from growing."""

import logging
import os
import shutil
import threading
import time
from pathlib import Path

from ministack.services import eventbridge, lambda_svc

from .journal import Journal
from .lambdas import Functions
from .patching import replace

LOG_BYTES = 20 * 2**20


def start(home: Path, functions: Functions, journal: Journal) -> None:
    # ministack would keep every event, log line and metric in memory. Logs go to files instead.
    replace(eventbridge, "_events_log_list", list)
    replace(lambda_svc, "_emit_lambda_logs", lambda *_, **__: None)
    replace(lambda_svc, "_emit_lambda_metrics", lambda *_, **__: None)

    def keep_house() -> None:
        while True:
            try:
                journal.scrub()
                functions.tend()
                for log in (home / "logs").glob("*.log"):
                    rotate(log)
            except Exception:
                logging.exception("Housekeeping failed.")
            time.sleep(0.5)

    threading.Thread(target=keep_house, daemon=True).start()


def rotate(log: Path) -> None:
    """Copies and empties, because other processes hold the file open for appending."""
    if log.stat().st_size > LOG_BYTES:
        shutil.copyfile(log, log.with_suffix(".log.1"))
        os.truncate(log, 0)
