"""Exporting a run's log, and checking one."""

import time
from dataclasses import replace
from itertools import islice

from emaos.audit import chain, references
from emaos.audit.chain import Line, Tampered, Verified
from emaos.audit.log import SEAL_SECONDS, Log, public_key
from emaos.base.deployment import Deployment
from emaos.base.encoding import iso
from emaos.store.events import AuditRequested, RunResumed, StepCancelled
from emaos.store.run_store import RunStore

ENTRIES_A_SECOND = 50
"""At the least. The sealer reads each value that an entry names."""
_AFTER_THE_END = ("model.", "tool.", "memory.", "person.", StepCancelled.type, RunResumed.type)


def export(store: RunStore) -> list[Line]:
    """The log, once what it holds now has been sealed. Only the sealer function may sign."""
    store.run()
    log, began = Log(store), time.time()
    wanted = set(log.unsealed) if _may_seal(log) else set()
    sealing, ask_at = len(wanted) / ENTRIES_A_SECOND, began
    while wanted & set(log.unsealed) and time.time() < began + SEAL_SECONDS + sealing:
        if time.time() >= ask_at:
            store.announce(AuditRequested())
            ask_at = time.time() + sealing / 2
        time.sleep(0.1 + (time.time() - began) / 2)
        log = Log(store)
    lines = list(log.lines())
    too_new = len(log.unsealed) if wanted and not wanted & set(log.unsealed) else 0
    return lines[: len(lines) - too_new]


def _may_seal(log: Log) -> bool:
    """A row that turns up after a run's end, and that nothing explains, must stay unsealed."""
    tail = [log.entries[key]["type"] for key in log.unsealed]
    has_ended = log.seals and log.seals[-1].line["status"] not in ("running", "waiting")
    is_explained = RunResumed.type in tail or all(t.startswith(_AFTER_THE_END) for t in tail)
    return not has_ended or is_explained


def verify_run(store: RunStore) -> Verified:
    lines = export(store)
    verified = chain.verify(lines, public_key(store.deployment))
    if (verified.tenant, verified.run_id) != (store.tenant, store.run_id):
        raise Tampered(f"the log is that of another run, '{verified.run_id}'")
    return _with_values(verified, store, lines)


def verify_lines(deployment: Deployment, lines: list[Line]) -> Verified:
    """An export outlasts its run. Once that is pruned or erased, only the log can be checked."""
    verified = chain.verify(lines, public_key(deployment))
    store = RunStore(deployment, verified.tenant, verified.run_id)
    log, run = Log(store), store.find_run()
    has_the_id_come_again = run and iso(run.created) > lines[-1]["time"]
    if has_the_id_come_again or not (run or log.entries or log.seals):
        return verified
    if log.seals and (entries := log.seals[-1].line["entries"]) > verified.entries:
        cause = f"the deployment has sealed {entries}"
        problem = f"the log is cut off after entry {verified.entries}, or is out of date"
        raise Tampered(f"{problem}: {cause}")
    if list(islice(log.lines(), len(lines))) != lines:
        raise Tampered("the file is intact, but the deployment's own log was dropped or edited")
    return _with_values(verified, store, lines)


def _with_values(verified: Verified, store: RunStore, lines: list[Line]) -> Verified:
    values, absent = references.follow(store.blobs, lines)
    return replace(verified, values=values, absent=absent)
