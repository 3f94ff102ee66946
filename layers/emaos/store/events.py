"""What can happen in a run. Each event is an audit entry, and its fields are the entry's keys."""

import time
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, dataclass_transform

from pydantic import BaseModel

from emaos.base.encoding import iso
from emaos.documents.files import File
from emaos.spec.format import RunBudget
from emaos.spec.models import Tokens
from emaos.store.blobs import Ref


class Execution(BaseModel):
    """What the dispatcher needs to start a state machine."""

    machine: str
    name: str
    input: str


@dataclass_transform(kw_only_default=True)
@dataclass
class Event:
    type: ClassVar[str]
    is_audited: ClassVar[bool] = True

    step_id: str | None = None
    _: KW_ONLY
    start: Execution | None = None
    is_for_memory: bool = False
    time_ns: int = field(default_factory=time.time_ns)

    def __init_subclass__(cls, type: str = "abstract") -> None:
        cls.type = cls.__doc__ = type  # `dataclass` is slow to write a missing docstring.
        EVENTS[type] = dataclass(cls, kw_only=True, eq=False, repr=False)

    def head(self, run_id: str) -> dict[str, Any]:
        when = iso(self.time_ns / 1e9)
        return {"type": self.type, "run_id": run_id, "step_id": self.step_id or None, "time": when}

    def body(self) -> dict[str, Any]:
        """A subclass's own fields, as JSON."""
        own = (pair for pair in vars(self).items() if pair[0] not in Event.__dataclass_fields__)
        return {name: _plain(value) for name, value in own if value is not None}


EVENTS: dict[str, type[Event]] = {}


def _plain(value: Any) -> Any:
    if isinstance(value, Ref):
        return value.for_audit()
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value


class RunStarted(Event, type="run.started"):
    workflow: str
    caller: str | None
    budget: RunBudget
    forked_from: str | None
    definition: Ref
    input: Ref


class RunResumed(Event, type="run.resumed"):
    by: str | None
    budget: RunBudget


class RunWaiting(Event, type="run.waiting"): ...


class RunFinished(Event, type="run.finished"):
    status: str
    by: str | None = None
    output: Ref | None = None
    usage: BaseModel | None = None
    code: str | None = None
    message: str | None = None


class StepReady(Event, type="step.ready"):
    kind: str


class StepRestarted(Event, type="step.restarted"):
    is_audited = False


class StepCompleted(Event, type="step.completed"):
    """An attempt has a result, which may yet be rejected."""

    attempt: int
    status: str
    output: Ref | None = None


class StepRejected(Event, type="step.rejected"):
    score: float
    attempt: int
    feedback: str


class StepWaiting(Event, type="step.waiting"):
    kind: str
    prompt: Ref
    details: Ref | None
    code: str | None = None


class StepEnded(Event):
    score: float | None = None
    feedback: str | None = None
    status: str
    attempt: int
    code: str | None = None
    message: str | None = None


class StepApproved(StepEnded, type="step.approved"): ...


class StepFailed(StepEnded, type="step.failed"): ...


class StepSkipped(StepEnded, type="step.skipped"): ...


class StepCancelled(StepEnded, type="step.cancelled"): ...


class TaskPlanned(Event, type="task.planned"):
    plan: Ref


class ResultReused(Event, type="result.reused"):
    from_run: str | None
    output: Ref | None


class WorkAhead(Event, type="work.ahead"): ...


class WorkDiscarded(Event, type="work.discarded"):
    spent: dict[str, Any]


class WorkerReplaced(Event, type="worker.replaced"):
    reason: str


class ModelBilled(Event):
    tokens: Tokens
    usd: str


class ModelCalled(ModelBilled, type="model.called"):
    call: str
    attempt: int
    agent: str
    model: str
    prompt: Ref
    reply: Ref
    seconds: float


class ModelEmbedded(ModelBilled, type="model.embedded"):
    model: str


class ModelLost(ModelBilled, type="model.lost"):
    reason: str


class ModelRefused(Event, type="model.refused"):
    reason: str


class ToolEvent(Event):
    tool: str
    call: str | None = None
    arguments: Ref | None = None
    large_arguments: dict[str, Ref] | None = None

    def body(self) -> dict[str, Any]:
        own = super().body()
        own.pop("large_arguments", None)
        large = (self.large_arguments or {}).items()
        return own | {f"arguments.{name}": ref.for_audit() for name, ref in large}


class ToolOrdered(ToolEvent, type="tool.ordered"): ...


class ToolRefused(ToolEvent, type="tool.refused"):
    reason: str


class ToolReused(ToolEvent, type="tool.reused"):
    from_step: str
    result: Ref | None
    attempt: int


class ToolCalled(ToolEvent, type="tool.called"):
    outcome: str
    result: Ref | None
    error: Ref | None
    partial: str | None
    by: str | None
    code_digest: str | None
    attempt: int
    tries: int
    started: float | None
    seconds: float


class CheckCalled(ToolCalled, type="check.called"): ...


class ClassCalled(ToolCalled, type="class.called"): ...


class MemoryRecalled(Event, type="memory.recalled"):
    attempt: int
    query: str | None
    entries: Ref


class PersonAnswered(Event, type="person.answered"):
    approved: bool
    by: str
    comment: str
    value: Ref | None
    kind: str
    question: str | None = None
    prompt: Ref | None = None
    details: Ref | None = None


class PersonAccepted(Event, type="person.accepted"):
    by: str
    comment: str
    item: str
    document: File
    fields: Ref
    changes: Ref


class PersonCorrected(PersonAccepted, type="person.corrected"): ...


class AuditRequested(Event, type="audit.requested"):
    is_audited = False
