"""Reading the notes that steps leave, and keeping what accepted work found."""

import contextlib
import textwrap

from emaos.base.deployment import Deployment
from emaos.base.encoding import iso
from emaos.base.errors import NotFound, StepFailure
from emaos.engine.job import StepJob
from emaos.memory import episodes, facts, merging, words
from emaos.memory.asking import REMEMBER
from emaos.memory.entries import CUE_LENGTH, HELD, checked_text
from emaos.spec.expressions import describe
from emaos.store.events import EVENTS, Event, ResultReused, StepFailed, StepRejected
from emaos.store.memories import Collection, Entry, Source, Withdrawn
from emaos.store.notes import Note, Notes
from emaos.store.paths import ancestors_of, contains
from emaos.store.records import ACCEPTED
from emaos.store.run_store import RunStore

PASSAGE_LENGTH = 700
MOST_PASSAGES = 150
STANDS_ALONE = 8
"""An answer of fewer words means little without its task."""
_REPLACES = "#replaces:"


def catch_up(deployment: Deployment, tenant: str, run_id: str | None = None) -> None:
    """Learn from all of the tenant's notes, or from one run's. Any number may do so at once."""
    notes = Notes(deployment, tenant)
    for note in notes.unread(run_id):
        store = RunStore(deployment, tenant, note.run_id)
        with contextlib.suppress(Withdrawn):  # Another reader has finished with it.
            for event, path, time_ns in note.steps:
                # A pruned run, or a task that could never be filled in, teaches nothing.
                with contextlib.suppress(NotFound, StepFailure):
                    _learn(store, note, EVENTS[event], path, iso(time_ns / 1e9))
            notes.remove(note)


def _learn(store: RunStore, note: Note, event: type[Event], path: str, date: str) -> None:
    if not (record := store.step(path)):
        return
    job = StepJob.outside(store, record)
    lasting = Collection(store.deployment, store.tenant, given=note)
    working = Collection(store.deployment, store.tenant, store.run_id, given=note)
    source = Source(name=f"{job.run.workflow}, run {store.run_id}, step {path}", date=date)
    if event is StepRejected:
        _take_back(job, working, date)
        return
    if event is not ResultReused and record.is_over:
        merging.add(lasting, episodes.of(job, source))
    if event is StepFailed or record.status not in ACCEPTED:
        return
    if event is ResultReused:
        _borrow(job, working, date)
    else:
        _keep(job, working, _findings(job, source))
        _establish(job, lasting, working, source)


def _take_back(job: StepJob, working: Collection, date: str) -> None:
    """What a rejected step's children found goes with it. A supervisor keeps its findings."""
    if not job.record.is_leaf:
        separators = ":" if job.record.pattern.keeps_children else ":/"
        inside = _inside(working, job.record.path, separators)
        working.forget([entry.id for entry in inside if entry.date <= date])


def _borrow(job: StepJob, working: Collection, date: str) -> None:
    """A fork knows what the steps that it reuses found."""
    if not job.record.result or job.record.result.run_id == job.run.id:
        return
    path = job.record.path
    for record in [job.record] if job.record.is_leaf else job.store.all_steps():
        is_inside = contains(path, record.path)
        if is_inside and record.result and record.status in ACCEPTED:
            name = f"{job.run.workflow}, run {record.result.run_id}, step {record.path}"
            lent = StepJob(job.store, job.ticket, job.run, record)
            _keep(lent, working, _findings(lent, Source(name=name, date=date)))


def _inside(working: Collection, path: str, separators: str) -> list[Entry]:
    return [entry for separator in separators for entry in working.entries(path + separator)]


def _keep(job: StepJob, working: Collection, findings: list[Entry]) -> None:
    if job.record.attempts > 1:  # An earlier attempt may have been accepted too, and taken back.
        earlier = {entry.id for entry in _inside(working, job.record.path, "#")}
        working.forget(sorted(earlier - {entry.id for entry in findings}))
    merging.add(working, findings)


def _findings(job: StepJob, source: Source) -> list[Entry]:
    """A pattern only passes on what its children found, and a plan is no finding."""
    record, result = job.record, job.record.result
    assert result
    if not (record.is_leaf or record.kind == "approval") or job.assignment.overrides.plan:
        return []
    output = job.blobs.load(result.output)
    text = "" if output is None else describe(output)[: PASSAGE_LENGTH * MOST_PASSAGES]
    task = job.brief.text[:CUE_LENGTH]
    passages = textwrap.wrap(
        text, PASSAGE_LENGTH, expand_tabs=False, replace_whitespace=False, break_on_hyphens=False
    )
    return [
        Entry(
            id=f"{record.path}#{number}",
            kind="working",
            text=passage,
            outcome="" if record.status == "complete" else "the step's work was incomplete",
            sources=[source],
            cue=task if len(text.split()) < STANDS_ALONE else "",
            tags=sorted(words.names(task)),
        )
        for number, passage in enumerate(passages)
    ]


def _establish(job: StepJob, lasting: Collection, working: Collection, source: Source) -> None:
    """Facts last once no critic is left who could take them back."""
    path = job.record.path
    stated = _stated(job, source)
    around = job.store.steps(ancestors_of(path)[1:]).values()
    if any(StepJob(job.store, job.ticket, job.run, record).critic for record in around):
        merging.add(working, stated)
        return
    if job.critic:
        stated += [entry for entry in _inside(working, path, ":/") if HELD in entry.tags]
    made = [facts.fact(entry.text, entry.sources[-1]) for entry in stated]
    replacing = {
        fact.id: tag.removeprefix(_REPLACES)
        for fact, entry in zip(made, stated, strict=True)
        for tag in entry.tags
        if tag.startswith(_REPLACES)
    }
    merging.add(lasting, made, replacing)


def _stated(job: StepJob, source: Source) -> list[Entry]:
    """What the accepted attempt gave to `remember`."""
    trace = job.blobs.load(job.record.result.trace) if job.record.result else None
    calls = [c for c in (trace or {}).get("calls", []) if c["tool"] == REMEMBER and "result" in c]
    return [
        Entry(
            id=f"{job.record.path}#fact{number:04}",
            kind="working",
            text=checked_text(given["fact"], "fact"),
            sources=[source],
            tags=[HELD, *([_REPLACES + given["replaces"]] if given.get("replaces") else [])],
        )
        for number, given in enumerate(call["arguments"] for call in calls)
    ]
