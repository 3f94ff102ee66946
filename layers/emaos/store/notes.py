"""What memory has yet to learn from. A note is written in the transaction that ends a step.

The step's event only hastens its reading: whoever asks memory first reads the notes that are left.
"""

import secrets
from collections.abc import Sequence

from emaos.store.events import Event
from emaos.store.records import FORMAT
from emaos.store.table import Table, Write

TEACHING = ("step.approved", "step.rejected", "step.failed", "result.reused")


def partition(tenant: str) -> str:
    return f"{tenant}##notes"


def notes_for(runs: Table, tenant: str, run_id: str, events: Sequence[Event]) -> list[Write]:
    if not (teaching := [event for event in events if event.type in TEACHING]):
        return []
    teaching[-1].details["memory"] = True  # The bus passes only such events to the memory function.
    key = f"{run_id}#{teaching[0].time_ns:020}#{secrets.token_hex(4)}"
    steps = [[event.type, event.step_id, event.time_ns] for event in teaching]
    return [runs.insert(partition(tenant), key, {"format": FORMAT, "steps": steps})]
