"""The stored state of a run and of each of its steps."""

import json
import time
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from emaos.base.encoding import clip
from emaos.base.errors import Code, UserError
from emaos.documents.files import File
from emaos.spec.format import OnFailure, Pattern, RunBudget, pattern_of
from emaos.store.blobs import Blobs, Ref
from emaos.store.events import EVENTS, Event

FORMAT = 1
MESSAGE_LENGTH = 2000
LISTED = 20
INLINE_TRACE_BYTES = 500

RunStatus = Literal["running", "waiting", "complete", "partial", "failed", "cancelled"]
StepStatus = Literal[RunStatus, "pending", "skipped"]
ACCEPTED = ("complete", "partial")
UNFINISHED = ("pending", "running", "waiting")


CONSENT = ("approval", "escalation")
"""The kinds of question that a workflow itself asks. Each starts its questions' keys."""

Row = dict[str, Any]

Write = dict[str, Any]
"""One action of a transaction."""


class Stored(BaseModel):
    """An alias is a field's name in stored JSON. It must stay, since fingerprints hash that."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


Epoch = Annotated[int, Field(alias="life")]
FirstEpoch = Annotated[int, Field(alias="edition")]
JournalId = Annotated[int, Field(alias="take")]


class Failure(BaseModel):
    code: Code
    message: str
    step: str
    """Where it first went wrong."""
    interrupted: bool = False

    @field_validator("message")
    @classmethod
    def _short(cls, message: str) -> str:
        return clip(message, MESSAGE_LENGTH)


class Result(Stored):
    """What a step hands to those after it."""

    source: str
    run_id: str
    """The run that did the work; in a fork, it tells reused results from new ones."""
    status: StepStatus
    task: str = ""
    output: Ref | None = None
    items: Ref | None = None
    """For a fan-out: each item in a few words. If the output is one text, each with its length."""
    error: Failure | None = None
    artifacts: list[File] = []
    confidence: float | None = None
    flags: list[str] = []
    trace: Ref | None = None
    missing: list[str] = []
    """What was left undone, in this step or before it."""
    unhandled: Annotated[list[str], Field(alias="unheeded")] = []
    """Failed or partial steps, this one or earlier, whose status no `when` has read since."""
    is_cached: bool = False
    is_personal: bool | None = None
    """A tool read the run's input or its caller, so the answer may be theirs alone."""
    held_back: bool = False
    """Skipped, not by its author, but because it has side effects and something was unhandled."""

    @field_validator("missing", "flags")
    @classmethod
    def _few(cls, notes: list[str]) -> list[str]:
        notes = [clip(note, 300) for note in dict.fromkeys(notes)]
        if len(notes) <= LISTED:
            return notes
        return [*notes[: LISTED - 1], f"and {len(notes) - LISTED + 1} more"]


class Feedback(BaseModel):
    """Why an output was rejected."""

    text: str
    output: Ref | None = None


class QuestionRecord(BaseModel):
    key: str
    """An answer belongs to this question and no other."""
    kind: Literal["approval", "tool_call", "outcome_unknown", "escalation"]
    prompt: Ref
    details: Ref | None = None
    group: str | None = None
    value_schema: dict[str, Any] | None = None
    value_required: bool = False


class AnswerRecord(BaseModel):
    approved: bool
    by: str
    comment: str = ""
    value: Ref | None = None


class Speculation(BaseModel):
    """The state of a step that started before what it depends on was accepted."""

    events: list[tuple[str, str | None, dict[str, Any]]] = []
    """Held back until the work is kept."""
    usd: Decimal = Decimal(0)
    tokens: int = 0
    is_parked: bool = False
    is_discarded: bool = False
    ending: Result | None = None
    details: dict[str, Any] = {}

    def hold(self, events: Iterable[Event]) -> list[Event]:
        """Keep the events that tell of the step's progress, and return the others."""
        others = []
        for event in events:
            if event.type.startswith("step.") and event.is_audited:
                self.events.append((event.type, event.step_id, event.body()))
            else:
                others.append(event)
        return others

    def release(self, later: Iterable[Event] = ()) -> list[Event]:
        others = self.hold(later)
        return others + [EVENTS[type](path, **body) for type, path, body in self.events]


class Versioned(Stored):
    """Saved whole, and only over the version that was read."""

    table: ClassVar[str] = "runs"

    format: int = FORMAT
    version: int = 0

    @property
    def key(self) -> str:
        raise NotImplementedError

    def indexed(self) -> Row:
        return {}

    @classmethod
    def from_row(cls, row: Row) -> Self:
        if row["format"] > FORMAT:
            cause = f"this run was stored in format {row['format']}, by a newer emaos"
            raise UserError(cause, fix="upgrade emaos")
        return cls.model_validate(json.loads(row["body"]))


class RunRecord(Versioned):
    tenant: str
    id: str
    workflow: str
    status: RunStatus = "running"
    definition: Ref
    input: Ref
    request: str
    """A hash of what was asked, to tell a repeated start from a clash of ids."""
    budget: RunBudget
    daily_usd: Decimal
    caller: str | None = None
    forked_from: str | None = None
    family: str | None = None
    """The first of the runs and forks that must not repeat each other's side effects."""
    created: float
    oldest_blob: float
    """Retention keeps every stored value since this time for as long as it keeps the run."""
    deadline: float
    watchdog: str
    trace: str = ""
    """The X-Ray header that all of the run's work carries."""
    resumes: int = 0
    has_asked: bool = False
    has_approval: bool = False
    """A person has agreed to something, trusting the tools to be those that the run began with."""
    has_call_index: bool = False
    uses_memory: bool = False
    waiting_since: float | None = None
    finished: float | None = None
    result: Result | None = None

    @property
    def key(self) -> str:
        return "run"

    @property
    def is_over(self) -> bool:
        return self.status not in UNFINISHED

    def indexed(self) -> Row:
        listed = {"tenant": self.tenant, "created": f"{self.created:017.6f}"}
        return listed if self.is_over else {**listed, "unfinished": self.tenant}


class Stop(BaseModel):
    """Ends a batch early, and without failure, at a child that is skipped or has a long text."""

    characters: int | None = None

    def follows(self, result: Result, blobs: Blobs) -> bool:
        if result.status == "skipped":
            return True
        if self.characters is None or result.status == "failed":
            return False
        output = blobs.load(result.output)
        return isinstance(output, str) and len(output) >= self.characters


class Origin(Stored):
    """The batch that a step was started in."""

    parent: str
    batch: str
    name: str
    epoch: Epoch
    first_epoch: FirstEpoch
    slot: int | None = None
    votes: bool = False
    stop: Stop | None = None


class StepRecord(Versioned):
    path: str
    kind: str
    origin: Origin | None = None
    on_failure: OnFailure = "fail"
    assignment: Ref
    fingerprint: str
    """A hash of the assignment: finished work is kept for as long as this is unchanged."""
    must_redo: bool = False
    """A side effect that its work rests on has gone to another step, or has another result."""
    status: StepStatus = "pending"
    stage: Literal["produce", "criticise"] = "produce"
    result: Result | None = None
    """Produced, and accepted only once the status says so."""

    generation: int = 1
    """Advances with each new execution. Only the latest may write."""
    epoch: Epoch = 1
    """Advances at each resume and rejection. The step then goes through its children again."""
    first_epoch: FirstEpoch = 1
    """The epoch in which its work was last thrown away. Older children have left the run."""
    attempts: int = 1
    """Advances whenever the step is done again, as opposed to carried on. Users see it."""
    rejections: int = 0
    """Counts against the critic's `attempts`. A resume that does the step again resets it."""
    replacements: int = 0
    """Counts the executions that the watchdog replaced, so that it can give up."""
    feedback: list[Feedback] = []

    speculation: Annotated[Speculation | None, Field(alias="ahead")] = None
    awaiting: str | None = None
    """The batch of children that the step waits for."""
    question: QuestionRecord | None = None
    answers: dict[str, AnswerRecord] = {}
    execution: str | None = None
    """The latest, as MACHINE:NAME."""
    alive_until: float = 0
    deadline: float | None = None
    started: float | None = None
    ended: float | None = None

    @property
    def key(self) -> str:
        return step_key(self.path)

    @property
    def is_over(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def likely_result(self) -> Result | None:
        """What the step has ended with, or will if no critic objects."""
        if self.speculation and self.speculation.is_parked:
            result = self.speculation.ending
        else:
            result = self.result if self.is_over or self.stage == "criticise" else None
        is_fatal = result and result.status == "failed" and self.on_failure == "fail"
        return None if is_fatal or self.status == "cancelled" else result

    @property
    def is_parked(self) -> bool:
        return bool(self.speculation and self.speculation.is_parked)

    @property
    def is_shown(self) -> bool:
        """Work that runs ahead is in nobody's view or log until it is kept."""
        return self.speculation is None

    @property
    def is_active(self) -> bool:
        return not self.is_over and not self.is_parked

    @property
    def is_discarded(self) -> bool:
        return bool(self.speculation and self.speculation.is_discarded)

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and time.time() >= self.deadline

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("agent", "tool")

    @property
    def pattern(self) -> type[Pattern]:
        return pattern_of(self.kind)

    @property
    def journal_id(self) -> int:
        """A leaf's journal is the work that it keeps. A pattern's has only one verdict."""
        return self.first_epoch if self.is_leaf else self.epoch


class Seal(BaseModel):
    line: dict[str, Any]
    covers: Ref
    """The key and hash of each entry in the segment, in order."""


def step_key(path: str) -> str:
    return f"step#{path}"
