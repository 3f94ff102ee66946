"""CloudWatch metrics, counted from a run's events and written as one line of a function's log."""

from collections.abc import Iterable, Iterator

from emaos.base.environment import environment
from emaos.store.events import (
    Event,
    ModelBilled,
    ModelCalled,
    ModelEmbedded,
    ModelRefused,
    RunFinished,
    StepApproved,
    StepFailed,
    StepRejected,
    WorkerReplaced,
)

NAMESPACE = "emaos"
DIMENSION = "service"
"""Powertools' name for it. Its value is the deployment's name."""

_COUNTED = {
    ModelRefused.type: "ModelRefusals",
    StepApproved.type: "StepsAccepted",
    StepFailed.type: "StepsFailed",
    StepRejected.type: "StepsRejected",
    WorkerReplaced.type: "WorkersReplaced",
}


def count(deployment: str, events: Iterable[Event]) -> None:
    # Outside a function there is no log to write to, and standard output is the user's.
    figures = [figure for event in events for figure in _figures(event)]
    if figures and environment().metrics:
        from aws_lambda_powertools.metrics import EphemeralMetrics

        metrics = EphemeralMetrics(namespace=NAMESPACE, service=deployment)
        for name, value in figures:
            metrics.add_metric(name, "Seconds" if name.endswith("Seconds") else "Count", value)
        metrics.flush_metrics()


def _figures(event: Event) -> Iterator[tuple[str, float]]:
    if event.type in _COUNTED:
        yield _COUNTED[event.type], 1
    elif isinstance(event, RunFinished):
        yield f"Runs{event.status.title()}", 1
    elif isinstance(event, ModelBilled):
        yield "ModelCalls", int(not isinstance(event, ModelEmbedded))
        yield "Dollars", float(event.usd)
        yield "InputTokens", event.tokens.input
        yield "OutputTokens", event.tokens.output
        if isinstance(event, ModelCalled):
            yield "ModelSeconds", event.seconds
