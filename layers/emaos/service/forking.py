"""What a fork takes from its source: finished steps, and side effects not to be repeated."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from emaos.base.encoding import digest
from emaos.base.errors import Conflict, NotFound, UserError, suggest
from emaos.engine.assignment import Assignment
from emaos.engine.tool_calls.migration import indexed_calls
from emaos.service.views import current_steps, id_of
from emaos.spec.definition import Definition
from emaos.spec.dependencies import waits_for
from emaos.spec.format import Step, Workflow
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRecord
from emaos.store.families import Family
from emaos.store.paths import ROOT, ancestors_of, child_path
from emaos.store.records import ACCEPTED, CONSENT, LISTED, RunRecord, StepRecord, Versioned, Write
from emaos.store.run_store import RunStore, VersionConflict

_SET_BY_A_PATTERN = {"depends_on", "on_failure"}


class Fork:
    def __init__(
        self, source: RunStore, from_step: str, definition: Definition, repeat_effects: bool
    ) -> None:
        self.source, self.from_step, self._definition = source, from_step, definition
        self._repeat_effects = repeat_effects
        self.family: str | None = None
        self.digest = digest(definition.model_dump(mode="json"), repeat_effects)

    def lend_to(self, store: RunStore, request: str) -> None:
        """Copy what is finished, but for that step. Whatever depends on it then runs again."""
        lent, index = self._lent(), CallStore(store)
        if not self._repeat_effects:
            self.family = self.source.change_run(self._found_family).family
        calls = [call for call in indexed_calls(self.source) if call.counts]
        repeated = [c for c in calls if self._is_redone(c.claim.step if c.claim else c.step)]
        if not self._repeat_effects:
            self._refuse([*repeated, *self._made_by_relatives(calls)])
        copies: list[tuple[Versioned, list[Write]]] = [(record, []) for record in lent.values()]
        left_out = {call.request.id for call in repeated}
        for call in (call for call in calls if call.request.id not in left_out):
            call.claim = call.claim if call.claim and call.claim.step in lent else None
            call.shown_to, call.resumes = None, 0
            copies.append((call, index.index(call)))
        try:
            store.save(also=[store.reserve_id(request)])
        except VersionConflict as taken:
            cause = f"the id '{store.run_id}' is taken, by another run or fork"
            raise Conflict(cause, fix="choose another id") from taken
        for first in range(0, len(copies), 15):
            _copy(store, copies[first : first + 15])

    def _found_family(self, run: RunRecord) -> None:
        if not run.family:
            run.family = run.id
            self.source.save(run)

    def _made_by_relatives(self, known: Sequence[CallRecord]) -> list[CallRecord]:
        family = Family(self.source, str(self.family))
        calls = (call for name in family.actors() for call in indexed_calls(family.member(name)))
        made = {call.request.id: call for call in calls if call.counts}
        for call in known:
            made.pop(call.request.id, None)
        return [c for c in made.values() if c.step not in self._records or self._is_redone(c.step)]

    def _refuse(self, repeated: Sequence[CallRecord]) -> None:
        fix = "to make them again, add --repeat-effects (in Python, repeat_effects=True)"
        if repeated:
            lines = [
                f"  {call.step}: {call.request.spelt(self.source.blobs, 200)}"
                for call in sorted(repeated, key=lambda call: call.started or 0)[:LISTED]
            ]
            lines += [f"  and {len(repeated) - LISTED:,} more"] if len(repeated) > LISTED else []
            cause = "\n".join(["the fork would make these side effects again:", *lines])
            raise UserError(cause, fix=f"fork from a later step, or, {fix}")
        tools = [
            spec.name for spec in self._definition.catalog.tools.values() if not spec.read_only
        ]
        if tools and self.source.run().status == "running":
            cause = f"the run is still going, so it and the fork may both call {', '.join(tools)}"
            raise UserError(cause, fix=f"wait for it or cancel it, or, {fix}")

    @cached_property
    def _records(self) -> dict[str, StepRecord]:
        """Each after its parent."""
        entries = list(current_steps(self.source))
        paths = list(map(id_of, entries))
        if self.from_step not in paths:
            cause = f"run '{self.source.run_id}' has no step '{self.from_step}'"
            raise NotFound(cause, fix=suggest(self.from_step, paths))
        return {entry.path: entry for entry in entries if isinstance(entry, StepRecord)}

    def _lent(self) -> dict[str, StepRecord]:
        """A consent was for the source's side effects, so the fork's own need another."""
        guards = {p for p, record in self._records.items() if self._guards_new_effects(record)}
        withheld = {self.from_step, *guards}
        around = {*withheld, *(ancestor for path in withheld for ancestor in ancestors_of(path))}
        lent: dict[str, StepRecord] = {}
        for path, original in self._records.items():
            record = original.model_copy(deep=True)
            assert record.origin
            is_apart = path not in around and self.from_step not in ancestors_of(path)
            if record.origin.parent in lent or (_is_done(record) and is_apart):
                if record.origin.parent not in lent:  # Unseen, until the new run takes it up.
                    record.origin.epoch = record.origin.first_epoch = 0
                record.origin.batch = ""
                lent[path] = record
        return lent

    def _is_redone(self, path: str) -> bool:
        return not self._redone.isdisjoint([path, *ancestors_of(path)])

    @cached_property
    def _redone(self) -> set[str]:
        """The steps that may be done again, each with all that is inside it."""
        # A model decides what else happens around a planner's or a colleague's work.
        directors = [p for p in ancestors_of(self.from_step) if self._directs(p, self.from_step)]
        redone = {*directors[:1], self.from_step}
        changed = {path for step in redone for path in (step, *ancestors_of(step))}
        for record in sorted(self._records.values(), key=lambda r: r.ended or math.inf):
            assignment = self._assignment(record)
            given = [*assignment.steps.values(), *(h.result for h in assignment.handoffs)]
            is_stale = any(result.source in changed for result in given) or self._is_edited(record)
            if is_stale or (record.is_leaf and self._is_unfinished(record)):
                redone.add(record.path)
            if not redone.isdisjoint([record.path, *ancestors_of(record.path)]):
                changed |= {record.path, *ancestors_of(record.path)}
        return redone

    def _directs(self, outer: str, inner: str) -> bool:
        record = self._records.get(outer)
        return bool(record and (record.is_leaf or inner.startswith(f"{outer}:planner")))

    def _is_unfinished(self, record: StepRecord) -> bool:
        around = (self._records[path] for path in ancestors_of(record.path)[1:])
        opened = ancestors_of(self.from_step)
        return not any(_is_done(r) and r.path not in opened for r in (record, *around))

    def _is_edited(self, record: StepRecord) -> bool:
        if not (written := self._written.get(record.path)):
            return False
        now, then = written[0], self._assignment(record).step
        texts = [step.model_dump(exclude=_SET_BY_A_PATTERN) for step in (now, then)]
        is_same = texts[0] == texts[1]
        return not is_same or not set(now.depends_on) <= set(then.depends_on)

    @cached_property
    def _written(self) -> dict[str, tuple[Step, Workflow]]:
        """What the fork's workflow has in the place of each step that an author wrote."""
        root = self._definition.workflows[self._definition.root]
        written = {ROOT: (Step(steps=root.steps), root)}
        for path, record in self._records.items():
            assert record.origin
            if not (outer := written.get(record.origin.parent)):
                continue
            parent, workflow = outer
            if parent.workflow:
                called = self._definition.workflows.get(self._assignment(record).workflow)
                if not called:
                    continue
                parent, workflow = Step(steps=called.steps), called
            inner = {step.id: step for step in parent.inner()}
            is_item = parent.pattern.has_items and record.origin.slot is not None
            if step := parent.inner()[0] if is_item else inner.get(record.origin.name):
                written[path] = step, workflow
        return written

    def _guards_new_effects(self, record: StepRecord) -> bool:
        if not any(key.startswith(CONSENT) for key in record.answers):
            return False
        for path in (*ancestors_of(record.path)[1:], record.path):
            for later, step, workflow in self._after(path):
                will_run = later not in self._records or self._has_work(later)
                if will_run and self._definition.may_act(step, workflow):
                    return True
        return False

    def _has_work(self, path: str) -> bool:
        is_redone = path in self._around_redone or self._is_redone(path)
        return is_redone or not _is_done(self._records[path])

    @cached_property
    def _around_redone(self) -> set[str]:
        return {ancestor for path in self._redone for ancestor in ancestors_of(path)}

    def _after(self, path: str) -> Iterator[tuple[str, Step, Workflow]]:
        """The steps beside this one that wait for it, however indirectly."""
        origin = self._records[path].origin
        if not origin or path not in self._written:
            return
        (parent, _), (_, workflow) = self._written[origin.parent], self._written[path]
        steps = workflow.steps if parent.workflow else parent.inner()
        siblings = [] if parent.pattern.has_items else steps
        waiting = waits_for(siblings, in_order=parent.pattern.is_ordered)
        by_id, found = {step.id: step for step in steps}, [origin.name]
        for name in found:  # It grows as it goes.
            for later in [n for n, needed in waiting.items() if name in needed]:
                found.append(later)
                del waiting[later]
                yield child_path(origin.parent, later), by_id[later], workflow

    def _assignment(self, record: StepRecord) -> Assignment:
        return self.source.blobs.load_as(Assignment, record.assignment)


def _is_done(record: StepRecord) -> bool:
    if record.status == "skipped":  # By its `when`, which is asked again if what it reads changes.
        was_held_back = record.result and record.result.held_back
        return not (was_held_back or (record.origin and record.origin.votes))
    is_handled = record.status == "failed" and record.on_failure == "continue"
    return record.status in ACCEPTED or is_handled


def _copy(store: RunStore, copies: Sequence[tuple[Versioned, list[Write]]]) -> None:
    """The same fork may be under way twice, or may have died here before."""
    for record, _ in copies:
        record.version = 0
    try:
        store.save(*(record for record, _ in copies), also=[w for _, also in copies for w in also])
    except VersionConflict:
        for record, also in copies if not store.find_run() else ():
            with contextlib.suppress(VersionConflict):
                store.save(record, also=also)
