"""CloudWatch metrics, counted from a run's events and written as one line of a function's log."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emaos.store.events import Event

NAMESPACE = "emaos"
DIMENSION = "service"
"""Powertools' name for it. Its value is the deployment's name."""

_COUNTED = {
    "model.refused": "ModelRefusals",
    "step.approved": "StepsAccepted",
    "step.failed": "StepsFailed",
    "step.rejected": "StepsRejected",
    "worker.replaced": "WorkersReplaced",
}


def count(deployment: str, events: Iterable["Event"]) -> None:
    # Outside a function there is no log to write to, and standard output is the user's.
    if not os.environ.get("EMAOS_METRICS"):
        return
    from aws_lambda_powertools.metrics import EphemeralMetrics

    if figures := [figure for event in events for figure in _figures(event)]:
        metrics = EphemeralMetrics(namespace=NAMESPACE, service=deployment)
        for name, value in figures:
            metrics.add_metric(name, "Seconds" if name.endswith("Seconds") else "Count", value)
        metrics.flush_metrics()


def _figures(event: "Event") -> Iterator[tuple[str, float]]:
    details = event.details
    if event.type in _COUNTED:
        yield _COUNTED[event.type], 1
    elif event.type == "run.finished":
        yield f"Runs{details['status'].title()}", 1
    elif event.type in ("model.called", "model.lost", "model.embedded"):
        yield "ModelCalls", int(event.type != "model.embedded")
        yield "Dollars", float(details["usd"])
        yield "InputTokens", details["tokens"].input
        yield "OutputTokens", details["tokens"].output
        if "seconds" in details:
            yield "ModelSeconds", details["seconds"]
