"""One invocation's view of the step that it works on."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from emaos.base.errors import Interrupted, StepFailure, suggest
from emaos.engine import outcomes
from emaos.engine.assignment import Assignment, Brief, Scope, StepContext
from emaos.engine.dispatch import ticket_for
from emaos.engine.ticket import Route, Ticket
from emaos.engine.yields import AskPerson, Pause
from emaos.spec.definition import Definition
from emaos.spec.expressions import ExpressionError, lone_expression, render, render_text
from emaos.spec.format import Agent, Critic, Schema, Step, Workflow
from emaos.spec.models import Tokens
from emaos.spec.schemas import schema_error
from emaos.store import speculation_budget
from emaos.store.blobs import Blobs, Ref
from emaos.store.budget import RUN, Cap, Ledger
from emaos.store.events import Event
from emaos.store.journal import Journal
from emaos.store.leases import LEASE_SECONDS
from emaos.store.records import (
    AnswerRecord,
    QuestionRecord,
    Result,
    RunRecord,
    StepRecord,
    Versioned,
    Write,
)
from emaos.store.run_store import RunStore, VersionConflict


@dataclass
class StepJob:
    store: RunStore
    ticket: Ticket
    run: RunRecord
    record: StepRecord
    invoked: float = field(default_factory=time.time)
    unsaved: list[Event] = field(default_factory=list)
    """Events that wait for the next save."""
    _is_unclaimed: bool = False
    is_untouched: bool = False
    """Nothing has run for this step yet, so there is nothing of it to read back."""

    @classmethod
    def outside(cls, store: RunStore, record: StepRecord) -> "StepJob":
        """For acting on a step from outside its own execution."""
        return cls(store, ticket_for(store, record, Route.DONE), store.run(), record)

    @property
    def blobs(self) -> Blobs:
        return self.store.blobs

    @cached_property
    def definition(self) -> Definition:
        return self.blobs.load_as(Definition, self.run.definition)

    @cached_property
    def assignment(self) -> Assignment:
        return self.blobs.load_as(Assignment, self.record.assignment)

    @property
    def step(self) -> Step:
        return self.assignment.step

    @property
    def workflow(self) -> Workflow:
        return self.definition.workflows[self.assignment.workflow]

    @cached_property
    def scope(self) -> Scope:
        return self.assignment.scope(self.blobs)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store)

    @cached_property
    def journal(self) -> Journal:
        record = self.record
        return Journal(self.store, record.path, record.journal_id, is_new=self.is_untouched)

    @property
    def caps(self) -> list[Cap]:
        limits = self.run.budget.model_dump(exclude={"minutes"})
        at_risk = [speculation_budget.cap(self.run.budget)] if self.record.speculation else []
        return [Cap(scope=RUN, **limits), *self.assignment.caps, *at_risk]

    @property
    def most_agents(self) -> int:
        return min(cap.agents for cap in self.caps if cap.agents is not None)

    @cached_property
    def agent_name(self) -> str:
        name = render(self.step.agent, self.scope)
        is_declared = isinstance(name, str) and name in self.workflow.agents
        if not (is_declared or self.assignment.overrides.agent):
            fix = suggest(name, self.workflow.agents)
            raise ExpressionError(f"there is no agent '{name}'", fix)
        return str(name)

    @property
    def agent(self) -> Agent:
        return self.assignment.overrides.agent or self.workflow.agents[self.agent_name]

    @cached_property
    def brief(self) -> Brief:
        """The step's task, filled in."""
        text, files = render_text(self.step.instruction, self.scope)
        return self.assignment.overrides.brief or Brief(text=text, files=files, title=text)

    @cached_property
    def output(self) -> Schema | None:
        """What an agent step's answer must fit."""
        if expression := lone_expression(self.step.output):
            schema: dict[str, Any] = expression.evaluate(self.scope)
            if problem := schema_error(schema):
                raise ExpressionError(f"{expression} is not a JSON Schema: {problem}")
            return schema
        return self.agent.output if self.step.output is None else self.step.output

    @property
    def critic(self) -> Critic | None:
        is_agent = self.record.kind == "agent"
        return self.step.critic or (self.agent.critic if is_agent else None)

    @property
    def is_one_of_many(self) -> bool:
        """Whether other steps of the run use this step's agent too."""
        uses = sum(step.agent == self.step.agent for step in self.workflow.steps)
        return self.assignment.item is not None or uses > 1

    @property
    def feedback(self) -> list[str]:
        """Why earlier results were rejected, here or in a step that contains this one."""
        return [*self.assignment.feedback, *(entry.text for entry in self.record.feedback)]

    @property
    def draft(self) -> Ref | None:
        return self.record.feedback[-1].output if self.record.feedback else self.assignment.draft

    def child_context(self, **changes: Any) -> StepContext:
        """What this step's children inherit."""
        inherited = {name: getattr(self.assignment, name) for name in StepContext.model_fields}
        context = StepContext(**{**inherited, "feedback": self.feedback, **changes})
        if context.feedback != self.assignment.feedback:
            context.draft = self.draft if context.feedback else None
        return context

    def produced(self, output: Any, missing: Sequence[str] = ()) -> Result:
        return outcomes.produced(self.store, self.record, self.assignment, output, missing)

    def held_back(self, tools: Sequence[str]) -> Result | None:
        """The step's result, if it could have side effects and follows an unhandled shortfall."""
        specs, unhandled = self.definition.catalog.tools, self.assignment.unhandled
        if not unhandled or all(specs[name].read_only for name in tools):
            return None
        note = (
            f"{self.record.path} did not run: it can have side effects, and no 'when' on its way "
            f"reads the status of {', '.join(unhandled)}, where something failed or is partial"
        )
        self.record.attempts = 0
        skipped = outcomes.result_of(self.store, self.record, self.assignment, "skipped", [note])
        return skipped.model_copy(update={"held_back": True})

    def note_cost(self, usd: Decimal, tokens: Tokens) -> None:
        if early := self.record.speculation:
            early.usd, early.tokens = early.usd + usd, early.tokens + tokens.input + tokens.output

    def answer_to(self, question: QuestionRecord) -> AnswerRecord:
        if answer := self.record.answers.get(question.key):
            return answer
        raise AskPerson(question)

    def begin(self) -> None:
        """Mark a pending step as running. That is written with the next save."""
        record, step = self.record, self.step
        if record.status != "pending":
            return
        self._is_unclaimed, self.is_untouched = True, record.generation == 1
        record.status, record.started = "running", time.time()
        minutes = step.budget and step.budget.minutes
        allowed = [s for s in (step.timeout_seconds, minutes and minutes * 60) if s]
        deadlines = [record.deadline, *(record.started + seconds for seconds in allowed)]
        record.deadline = min(filter(None, deadlines), default=None)

    def claim(self) -> None:
        """Make sure that the step is saved as running before it spends anything."""
        if self._is_unclaimed:
            self.save()

    def save(
        self, *events: Event, records: Sequence[Versioned] = (), also: Sequence[Write] = ()
    ) -> None:
        record = self.record
        record.alive_until = max(record.alive_until, time.time() + LEASE_SECONDS)
        told = [*self.unsaved, *events]
        told = record.speculation.hold(told) if record.speculation else told
        self.store.save(record, *records, events=told, also=also)
        self.unsaved, self._is_unclaimed = [], False

    def save_calls(
        self, records: Sequence[Versioned], events: Sequence[Event] = (), also: Sequence[Write] = ()
    ) -> None:
        """Others change a call's row too. If one got in first, the step is entered again."""
        try:
            self.save(*events, records=records, also=also)
        except VersionConflict as beaten:
            stored = self.store.step(self.record.path)
            if stored and stored.version == self.record.version:
                raise Pause(0) from beaten
            raise

    @property
    def seconds_left(self) -> float:
        return min(self.run.deadline, self.record.deadline or self.run.deadline) - time.time()

    def check_time(self) -> None:
        if self.record.is_overdue:
            cause = "the step's timeout_seconds, or that of one around it, passed"
            raise StepFailure("timeout", cause)
        if time.time() >= self.run.deadline and self.run.status != "waiting":
            minutes = f"{self.run.budget.minutes:g}"
            raise Interrupted("timeout", f"budget.minutes is {minutes}, and that time has passed")
