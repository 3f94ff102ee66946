"""What happens in a run: every event is an audit entry, and the main ones also go on the bus."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from emaos.base import xray
from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.store import metrics
from emaos.store.blobs import Ref

SOURCE = "emaos"
ENTRY = "entry#"
_ON_THE_BUS = ("run.", "step.", "task.", "work.ahead", "audit.")
_PUBLIC_DETAILS = ("status", "attempt", "code", "score", "workflow", "kind", "start", "memory")


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


@dataclass
class Event:
    type: str
    step_id: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    audited: bool = True
    time_ns: int = field(default_factory=time.time_ns)

    def entry_key(self) -> str:
        return f"{ENTRY}{self.time_ns:020}#{secrets.token_hex(4)}"

    def entry(self, run_id: str) -> dict[str, Any]:
        return {**self._head(run_id), **self.plain_details()}

    def plain_details(self) -> dict[str, Any]:
        return {k: _plain(v) for k, v in self.details.items() if v is not None and k != "start"}

    def notice(self, tenant: str, run_id: str) -> dict[str, Any]:
        """What subscribers get: no text of a user's or a model's."""
        details = {key: self.details[key] for key in _PUBLIC_DETAILS if key in self.details}
        return {**self._head(run_id), "tenant": tenant, **details}

    def _head(self, run_id: str) -> dict[str, Any]:
        moment = iso(self.time_ns / 1e9)
        return {
            "type": self.type,
            "run_id": run_id,
            "step_id": self.step_id or None,
            "time": moment,
        }


def _plain(value: Any) -> Any:
    if isinstance(value, Ref):
        return value.for_audit()
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value


def publish(
    deployment: Deployment, tenant: str, run_id: str, events: list[Event], trace: str = ""
) -> None:
    """Best effort: the watchdog makes up for any event that a run depends on."""
    metrics.count(deployment.resources.name, events)
    entries = [
        {
            "EventBusName": deployment.resources.bus,
            "Source": SOURCE,
            "DetailType": event.type,
            "Detail": to_json(event.notice(tenant, run_id)),
            **({"TraceHeader": xray.header_for(trace)} if trace else {}),
        }
        for event in events
        if event.type.startswith(_ON_THE_BUS)
    ]
    for start in range(0, len(entries), 10):
        unsent = entries[start : start + 10]
        for _ in range(3):
            results = deployment.client("events").put_events(Entries=unsent)["Entries"]
            unsent = [e for e, result in zip(unsent, results, strict=True) if "ErrorCode" in result]
            if not unsent:
                break
