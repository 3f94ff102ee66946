"""The events that go to EventBridge. They carry no text of a user's or a model's."""

from typing import Any

from emaos.base import xray
from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.store import metrics
from emaos.store.events import Event

SOURCE = "emaos"

_PUBLISHED = ("run.", "step.", "task.", "work.ahead", "audit.")
_PUBLIC_DETAILS = ("status", "attempt", "code", "score", "workflow", "kind")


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
            "Detail": to_json(_notice(event, tenant, run_id)),
            **({"TraceHeader": xray.header_for(trace)} if trace else {}),
        }
        for event in events
        if event.type.startswith(_PUBLISHED)
    ]
    for start in range(0, len(entries), 10):
        unsent = entries[start : start + 10]
        for _ in range(3):
            results = deployment.client("events").put_events(Entries=unsent)["Entries"]
            unsent = [e for e, result in zip(unsent, results, strict=True) if "ErrorCode" in result]
            if not unsent:
                break


def _notice(event: Event, tenant: str, run_id: str) -> dict[str, Any]:
    details = {key: value for key, value in event.body().items() if key in _PUBLIC_DETAILS}
    details |= {"start": event.start.model_dump()} if event.start else {}
    details |= {"memory": True} if event.is_for_memory else {}
    return {**event.head(run_id), "tenant": tenant, **details}
