"""A tool call's row: the engine orders it, and the tools function carries it out."""

import json
import time
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from emaos.base.encoding import clip, digest, to_text
from emaos.spec.catalog import Traits
from emaos.store.blobs import Blobs, Ref
from emaos.store.records import MESSAGE_LENGTH, JournalId, StepRecord, Stored, Versioned

TRIES = 3
DIED = "its worker died during the call"


State = Literal["new", "ordered", "started", "suspended", "done", "failed", "unknown"]
"""`failed` means that the call had no effect, or may be repeated. `new` is yet to be ordered."""


class CallRequest(BaseModel):
    id: str
    """Also the idempotency key, which stays with the call whoever takes it over."""
    kind: Literal["tool", "check", "class", "inspection"] = "tool"
    name: str
    arguments: Ref
    large_arguments: dict[str, Ref] = {}
    """Stored apart from the others, so that many calls can share one copy."""
    traits: Traits
    signature: str = ""
    by_agent: bool = False
    approved_code: str | None = None
    """The digest of the only version of the tool that may run, since a person agreed to that."""

    def loaded(self, blobs: Blobs) -> Any:
        """The arguments. Large ones are read afresh, since a tool may change what it is given."""
        large = {k: json.loads(blobs.read(str(r.sha256))) for k, r in self.large_arguments.items()}
        return blobs.load(self.arguments) | large if large else blobs.load(self.arguments)

    def spelt(self, blobs: Blobs, length: int) -> str:
        return f"{self.name}({clip(to_text(self.loaded(blobs)), length)})"


class Inspection(BaseModel):
    """What the deployed code says of a call, without making it."""

    traits: Traits
    code: str | None = None
    signature: str | None = None
    """Of the arguments as the tool would get them, if they are valid."""


class Claim(Stored):
    """The attempt of a step that a call with side effects counts for."""

    step: str
    journal_id: JournalId
    fingerprint: str = ""
    rejections: int = 0
    """How often the written step that it belongs to had been rejected."""
    request: Annotated[str | None, Field(alias="order")] = None
    """The id of the attempt's own request, which this call stands for."""

    def is_for(self, step: StepRecord) -> bool:
        return (self.step, self.journal_id) == (step.path, step.journal_id)


class CallRecord(Versioned):
    table: ClassVar[str] = "calls"

    request: Annotated[CallRequest, Field(alias="order")]
    step: str
    attempt: int = 1
    caller: str | None = None
    input: Ref | None = None
    resumes: int
    """How often the run had been resumed when this was ordered."""
    state: State = "new"
    tries: int = 0
    result: Ref | None = None
    """The value, or the error's whole text."""
    resume_with: Ref | None = None
    error: str | None = None
    code: Literal["tool_error", "circuit_open", "outcome_unknown"] = "tool_error"
    may_retry: bool = False
    partial: str | None = None
    wake_in: int = 0
    started: float | None = None
    until: float = 0
    """When the latest try will certainly have ended."""
    seconds: float = 0
    code_digest: str | None = None
    read_from_context: list[str] = []
    """`input` and `caller`, if the tool read them. They are then arguments in all but name."""

    task: list[str] | None = None
    """The work that the call is part of, by names that do not change with its place."""
    claim: Claim | None = None
    shown_to: Claim | None = None
    """An agent that has been told of the call, and so counts on it."""
    validated_signature: str | None = None
    is_taken_over: bool = False
    may_have_acted: bool = False
    """A try ended in doubt, and nothing has settled that since."""
    has_returned: bool = False
    """It has acted, though its result could not be kept."""
    confirmed_by: str | None = None
    """The person who gave the outcome."""

    @property
    def key(self) -> str:
        return call_key(self.request.id)

    @property
    def has_effects(self) -> bool:
        return not self.request.traits.read_only

    @property
    def counts(self) -> bool:
        """Whether the side effect has, or may have, happened."""
        is_idle = self.state in ("new", "ordered", "failed")
        return self.has_effects and (not is_idle or self.may_have_acted or bool(self.resume_with))

    @property
    def will_retry(self) -> bool:
        is_cut_off = self.state == "started" and self.request.traits.repeatable
        return (is_cut_off or (self.state == "failed" and self.may_retry)) and self.tries < TRIES

    @property
    def is_lost(self) -> bool:
        return self.state == "started" and time.time() > self.until

    @property
    def signatures(self) -> list[str]:
        return [*dict.fromkeys(filter(None, [self.request.signature, self.validated_signature]))]

    def fail(self, blobs: Blobs, message: str, *, may_retry: bool = False) -> None:
        self.result, self.error = blobs.save(message), clip(message, MESSAGE_LENGTH)
        self.state, self.may_retry = "failed", may_retry
        self.wake_in = max(0, self.tries - 1) if may_retry else 0

    def end_in_doubt(self, blobs: Blobs, message: str) -> None:
        """The try may have had its effect."""
        self.fail(blobs, message, may_retry=self.request.traits.repeatable)
        self.may_have_acted = self.has_effects
        self.ask_if_in_doubt()

    def ask_if_in_doubt(self) -> None:
        """A tool step's next try has the same idempotency key. An agent's next call would not."""
        is_safe = self.request.traits.idempotent and (self.will_retry or not self.request.by_agent)
        if self.may_have_acted and not is_safe:
            self.state, self.may_retry, self.wake_in = "unknown", False, 0


def call_key(call_id: str) -> str:
    return f"call#{call_id}"


def signature(tool: str, arguments: dict[str, Any], resource: str | None) -> str:
    """The same for the same call. Calls to one tool, and then on one resource, sort together."""
    plain = _by_value(arguments)
    return "#".join(digest(part)[:20] for part in (tool, plain.get(resource), plain))


def _by_value(value: Any) -> Any:
    """`100`, `100.0` and `Decimal("100.00")` are one number."""
    if isinstance(value, dict):
        return {str(key): _by_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_by_value(part) for part in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_by_value, value), key=digest)
    if type(value) in (int, float, Decimal) and Decimal(value).is_finite():
        return ["number", *map(hex, Decimal(str(value)).as_integer_ratio())]
    return to_jsonable_python(value, bytes_mode="hex", fallback=repr)
