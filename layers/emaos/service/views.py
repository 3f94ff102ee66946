"""A run as its users see it: the same from the CLI, Python and HTTP."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer

from emaos.base.encoding import iso
from emaos.base.threads import in_parallel
from emaos.documents.files import File
from emaos.engine.batch import Batch
from emaos.engine.schedule import Child
from emaos.store.batches import BatchHead
from emaos.store.blobs import Ref
from emaos.store.budget import Ledger
from emaos.store.paths import ROOT
from emaos.store.records import (
    ACCEPTED,
    Origin,
    Result,
    RunRecord,
    RunStatus,
    StepRecord,
    StepStatus,
)
from emaos.store.run_store import RunStore

Dollars = Annotated[Decimal, PlainSerializer(float, return_type=float, when_used="json")]


class View(BaseModel):
    def __getitem__(self, key: str) -> Any:
        """The field as it stands in the JSON."""
        return self.model_dump(mode="json", include={key})[key]


class Error(View):
    code: str
    message: str
    step: str | None = None


class Usage(View):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: Dollars = Decimal(0)


class Budget(View):
    usd: Dollars
    tokens: int
    agents: int
    minutes: float


class Question(View):
    key: str
    kind: str
    prompt: str
    details: Any = None
    group: str | None = None
    value_schema: dict[str, Any] | None = None
    value_required: bool = False


class StepView(View):
    id: str
    status: StepStatus
    attempts: int = 0
    output: Any = None
    error: Error | None = None
    flags: list[str] = []
    kind: str
    started: str | None = None
    ended: str | None = None
    question: Question | None = None


class RunSummary(View):
    id: str
    workflow: str
    status: RunStatus
    tenant: str
    created: str
    finished: str | None
    usage: Usage


class Run(RunSummary):
    output: Any
    error: Error | None
    missing: list[str]
    artifacts: list[File]
    budget: Budget
    forked_from: str | None
    steps: list[StepView]

    def step(self, step_id: str) -> StepView:
        return {step.id: step for step in self.steps}[step_id]


Listed = StepRecord | StepView
"""A step that has not begun has no record."""


def id_of(entry: Listed) -> str:
    return entry.path if isinstance(entry, StepRecord) else entry.id


def summary(store: RunStore, run: RunRecord) -> RunSummary:
    return RunSummary(
        id=run.id,
        workflow=run.workflow,
        status=run.status,
        tenant=run.tenant,
        created=iso(run.created),
        finished=iso(run.finished) if run.finished else None,
        usage=Usage(**Ledger(store).usage().model_dump()),
    )


def view(store: RunStore, *, outputs: bool = True) -> Run:
    run = store.run()
    return assemble(store, run, list(current_steps(store)), lambda ref: outputs)


def assemble(
    store: RunStore, run: RunRecord, listed: list[Listed], wanted: Callable[[Ref], bool]
) -> Run:
    """The run with these steps. An output that is not wanted is left null."""
    refs = {output_of(entry) for entry in listed} | {run.result and run.result.output}
    large = [ref for ref in refs if ref and ref.sha256 and wanted(ref)]
    loaded = dict(zip(large, in_parallel(store.blobs.load, large), strict=True))

    def load(ref: Ref | None) -> Any:
        if ref and ref in loaded:
            return loaded[ref]
        return store.blobs.load(ref) if ref and wanted(ref) else None

    result = run.result
    return Run(
        **dict(summary(store, run)),
        output=load(result.output if result else None),
        error=_error(result),
        missing=result.missing if result else [],
        artifacts=result.artifacts if result else [],
        budget=Budget(**run.budget.model_dump()),
        forked_from=run.forked_from,
        steps=[
            e if isinstance(e, StepView) else step_view(store, run, e, load(output_of(e)))
            for e in listed
        ],
    )


def current_steps(store: RunStore, known: list[Batch] | None = None) -> Iterator[Listed]:
    """Each step after its parent, as they were written."""
    records = {record.path: record for record in store.all_steps()}
    children, batches = defaultdict(list), defaultdict(list)
    for record in records.values():
        if record.origin:
            children[record.origin.parent].append(record)
    for batch in Batch.all(store) if known is None else known:
        batches[batch.head.owner].append(batch)

    def inside(parent: StepRecord) -> Iterator[Listed]:
        entries: dict[str, StepRecord | Child] = {**lined_up(parent, batches[parent.path])}
        for child in sorted(children[parent.path], key=lambda child: child.started or 0):
            if is_current(child, parent):
                entries[child.path] = child
        for path, entry in entries.items():
            if isinstance(entry, Child):
                yield StepView(id=path, status="pending", kind=entry.step.kind)
            else:
                yield entry
                yield from inside(entry)

    yield from inside(records[ROOT]) if ROOT in records else ()


def lined_up(parent: StepRecord, batches: list[Batch]) -> dict[str, Child]:
    """By path, the children that the step has listed in its present epoch."""
    present = (batch for batch in batches if batch.head.epoch == parent.epoch)
    return {b.path(name): b.schedule.child(name) for b in present for name in b.schedule.names}


def is_current(child: StepRecord, parent: StepRecord) -> bool:
    origin = child.origin
    is_own = origin and origin.parent == parent.path and child.is_shown
    return bool(origin and is_own and is_of_present(origin, parent))


def is_of_present(origin: Origin | BatchHead, parent: StepRecord) -> bool:
    """Whether what was started there is still part of the step."""
    if parent.status in ACCEPTED and not parent.is_leaf:
        return origin.epoch == parent.epoch
    return origin.first_epoch == parent.first_epoch


def output_of(entry: Listed) -> Ref | None:
    result = entry.result if isinstance(entry, StepRecord) and entry.is_over else None
    return result.output if result else None


def flags_of(record: StepRecord) -> list[str]:
    return record.result.flags if record.result and record.is_over else []


def step_view(store: RunStore, run: RunRecord, record: StepRecord, output: Any = None) -> StepView:
    step = StepView(
        id=record.path,
        status="cancelled" if run.is_over and not record.is_over else record.status,
        attempts=record.attempts if record.started else 0,
        output=output,
        error=_error(record.result),
        flags=flags_of(record),
        kind=record.kind,
        started=iso(record.started) if record.started else None,
        ended=iso(record.ended) if record.ended else None,
    )
    if asked := record.question:
        prompt, details = store.blobs.load(asked.prompt), store.blobs.load(asked.details)
        step.question = Question(**{**dict(asked), "prompt": prompt, "details": details})
        if asked.kind == "outcome_unknown":
            step.error = Error(code=asked.kind, message=step.question.prompt, step=record.path)
    return step


def _error(result: Result | None) -> Error | None:
    error = result.error if result else None
    return Error(code=error.code, message=error.message, step=error.step or None) if error else None
