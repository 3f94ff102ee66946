"""CloudWatch metrics, counted from a run's events and written as one line of a function's log."""

from collections.abc import Iterable, Iterator

from emaos.base.environment import environment
from emaos.store import events

NAMESPACE = "emaos"
DIMENSION = "service"
"""Powertools' name for it. Its value is the deployment's name."""

_COUNTED = {
    events.ModelRefused.type: "ModelRefusals",
    events.StepApproved.type: "StepsAccepted",
    events.StepFailed.type: "StepsFailed",
    events.StepRejected.type: "StepsRejected",
    events.WorkerReplaced.type: "WorkersReplaced",
}


def count(deployment: str, happened: Iterable[events.Event]) -> None:
    # Outside a function there is no log to write to, and standard output is the user's.
    figures = [figure for event in happened for figure in _figures(event)]
    if figures and environment().metrics:
        from aws_lambda_powertools.metrics import EphemeralMetrics

        metrics = EphemeralMetrics(namespace=NAMESPACE, service=deployment)
        for name, value in figures:
            metrics.add_metric(name, "Seconds" if name.endswith("Seconds") else "Count", value)
        metrics.flush_metrics()


def _figures(event: events.Event) -> Iterator[tuple[str, float]]:
    if event.type in _COUNTED:
        yield _COUNTED[event.type], 1
    elif isinstance(event, events.RunFinished):
        yield f"Runs{event.status.title()}", 1
    elif isinstance(event, events.ModelBilled):
        yield "ModelCalls", int(not isinstance(event, events.ModelEmbedded))
        yield "Dollars", float(event.usd)
        yield "InputTokens", event.tokens.input
        yield "OutputTokens", event.tokens.output
        if isinstance(event, events.ModelCalled):
            yield "ModelSeconds", event.seconds
