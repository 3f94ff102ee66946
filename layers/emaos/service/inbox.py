"""Every question that waits for a person, and what became of one that waits no more."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from emaos.audit.chain import Line
from emaos.service.housekeeping import UNFINISHED
from emaos.service.runs import Service
from emaos.service.views import Run, StepView
from emaos.store.blobs import Ref
from emaos.store.events import ENTRY
from emaos.store.table import Table


def questions(service: Service) -> list[tuple[Run, StepView]]:
    """Oldest run first. A run may ask while other steps of it go on."""
    runs = sorted(_runs_that_have_asked(service), key=lambda run: run.created)
    return [(run, step) for run in runs for step in waiting_in(run)]


def waiting_in(run: Run) -> list[StepView]:
    return [step for step in run.steps if step.question and step.status == "waiting"]


def _runs_that_have_asked(service: Service) -> Iterator[Run]:
    table = Table(service.deployment, service.deployment.resources.runs_table)
    query = {"IndexName": UNFINISHED, "KeyConditionExpression": "#unfinished = :tenant"}
    for row in table.pages("query", query, tenant=service.tenant):
        run = service.store(row["pk"].partition("#")[2]).find_run()
        if run and run.has_asked:
            yield service.show(run.id, outputs=False)


@dataclass
class Resolution:
    approved: bool | None = None
    """None if the question was withdrawn."""
    by: str | None = None
    comment: str = ""
    kind: str | None = None
    value: Any = None


def resolution(service: Service, run_id: str, path: str, key: str, since: float) -> Resolution:
    """`since` is when the step started: before that, it may have asked the same question."""
    withdrawal = None
    for entry in _latest_first(service, run_id, since):
        kind, is_own = entry["type"], entry["step_id"] == path
        if is_own and kind == "person.answered" and entry.get("question") == key:
            value = _value(service, entry.get("value"))
            return Resolution(
                entry["approved"], entry["by"], entry["comment"], entry["kind"], value
            )
        if kind == "run.finished" and entry["status"] == "cancelled":
            withdrawal = Resolution(by=entry.get("by"), comment="The run was cancelled.")
        elif is_own and kind == "step.failed":
            withdrawal = Resolution(comment=entry["message"])
    return withdrawal or Resolution(comment="The step no longer asks this.")


def _latest_first(service: Service, run_id: str, since: float) -> Iterator[Line]:
    store = service.store(run_id)
    query = {
        "KeyConditionExpression": "pk = :pk AND sk BETWEEN :first AND :last",
        "ScanIndexForward": False,
    }
    first = f"{ENTRY}{since * 1e9:020.0f}"
    rows = store.audit.pages("query", query, pk=store.pk, first=first, last=f"{ENTRY}~")
    return (json.loads(row["body"]) for row in rows)


def _value(service: Service, logged: dict[str, Any] | None) -> Any:
    if logged and "sha256" in logged:
        return service.blobs.load(Ref(**logged))
    return logged["value"] if logged else None
