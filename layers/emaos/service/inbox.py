"""Every question that waits for a person, and what became of one that waits no more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from emaos.service.runs import Service
from emaos.service.views import Run, StepView
from emaos.store.events import PersonAnswered, RunFinished, StepFailed
from emaos.store.run_store import entry_key
from emaos.store.tenants import Tenant


def questions(service: Service) -> list[tuple[Run, StepView]]:
    """Oldest run first. A run may ask while other steps of it go on."""
    runs = sorted(_runs_that_have_asked(service), key=lambda run: run.created)
    return [(run, step) for run in runs for step in waiting_in(run)]


def waiting_in(run: Run) -> list[StepView]:
    return [step for step in run.steps if step.question and step.status == "waiting"]


def _runs_that_have_asked(service: Service) -> Iterator[Run]:
    for run_id in Tenant(service.deployment, service.tenant).unfinished_ids():
        run = service.store(run_id).find_run()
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
    first = entry_key(int(since * 1e9))
    for _, entry in service.store(run_id).entries(after=first, ScanIndexForward=False):
        kind, is_own = entry["type"], entry["step_id"] == path
        if is_own and kind == PersonAnswered.type and entry.get("question") == key:
            value = service.blobs.with_values(entry).get("value")
            approved, by, comment = entry["approved"], entry["by"], entry["comment"]
            return Resolution(approved, by, comment, entry["kind"], value)
        if kind == RunFinished.type and entry["status"] == "cancelled":
            withdrawal = Resolution(by=entry.get("by"), comment="The run was cancelled.")
        elif is_own and kind == StepFailed.type:
            withdrawal = Resolution(comment=entry["message"])
    return withdrawal or Resolution(comment="The step no longer asks this.")
