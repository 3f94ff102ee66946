"""A run as a tree of steps, each with what it waited for, when it worked and what it cost."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Literal

from emaos.audit.chain import Line
from emaos.base.encoding import clip
from emaos.base.threads import in_background
from emaos.engine.assignment import Assignment
from emaos.engine.batch import Batch
from emaos.service.views import current_steps, flags_of, id_of
from emaos.spec.dependencies import needs
from emaos.spec.format import Step
from emaos.store import events
from emaos.store.paths import ROOT, as_written
from emaos.store.records import Failure, RunRecord, StepRecord, StepStatus
from emaos.store.run_store import RunStore

Activity = Literal["model", "tool", "person", "discarded"]
_TIMED: dict[str, Activity] = {
    events.ModelCalled.type: "model",
    events.ToolCalled.type: "tool",
    events.CheckCalled.type: "tool",
}


@dataclass
class Interval:
    activity: Activity
    start: float
    end: float | None
    """None while a person has yet to answer."""


@dataclass
class Spend:
    calls: int = 0
    tokens: int = 0
    usd: Decimal = Decimal(0)

    def add(self, entry: Line) -> None:
        self.calls += 1
        self.tokens += entry["tokens"]["input"] + entry["tokens"]["output"]
        self.usd += Decimal(entry["usd"])


@dataclass(eq=False)
class Node:
    path: str
    name: str
    kind: str
    actor: str = ""
    """The agent, tool or workflow that the step names."""
    status: StepStatus = "pending"
    record: StepRecord | None = None
    batch: Batch | None = None
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    needs: list["Node"] = field(default_factory=list)
    is_reused: bool = False
    """Done by the run that this one forks."""
    start: float | None = None
    end: float | None = None
    intervals: list[Interval] = field(default_factory=list)

    @property
    def error(self) -> Failure | None:
        return self.record.result.error if self.record and self.record.result else None

    @property
    def flags(self) -> list[str]:
        return flags_of(self.record) if self.record else []

    @property
    def title(self) -> str:
        """A fan-out's item also goes by its file's name, or by its text."""
        items = self.batch.schedule.items if self.batch else None
        item = items[int(self.name)] if items else None
        words = item.get("name") if isinstance(item, dict) else item
        return f"{self.name} · {clip(words, 80)}" if isinstance(words, str) else self.name

    @property
    def ancestors(self) -> list["Node"]:
        return [*self.parent.ancestors, self.parent] if self.parent else []

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class History:
    def __init__(self, store: RunStore) -> None:
        self.store, self.run = store, store.run()
        log = in_background(lambda: [entry for _, entry in store.entries()])
        self.nodes = _tree(store, self.run)
        self.root, self.entries = self.nodes[ROOT], log.result()
        self.by_step: dict[str, Spend] = defaultdict(Spend)
        self.by_written_step: dict[str, Spend] = defaultdict(Spend)
        """A fan-out's items count together, as `study/*`."""
        self.by_model: dict[str, Spend] = defaultdict(Spend)
        self._spans_kept: dict[Node, int] = {}
        for entry in self.entries:
            self._note(entry)

    def _note(self, entry: Line) -> None:
        kind, path = entry["type"], entry["step_id"] or ROOT
        if kind in (events.ModelCalled.type, events.ModelEmbedded.type, events.ModelLost.type):
            self.by_step[path].add(entry)
            self.by_written_step[as_written(path)].add(entry)
            self.by_model[entry.get("model", "lost calls, at their worst case")].add(entry)
        if not (node := self.nodes.get(path)):
            return
        if kind in _TIMED:
            end = moment(entry)
            node.intervals.append(Interval(_TIMED[kind], end - entry.get("seconds", 0), end))
        elif kind == events.StepReady.type:  # Work that ran ahead began before it was ready.
            node.start = min(moment(entry), (node.record and node.record.started) or math.inf)
        elif kind == events.WorkAhead.type:
            self._spans_kept[node] = len(node.intervals)
        elif kind == events.WorkDiscarded.type:
            for span in node.intervals[self._spans_kept.get(node, 0) :]:
                span.activity = "discarded"
        elif node.intervals and node.intervals[-1].end is None:
            node.intervals[-1].end = moment(entry)
        if kind == events.StepWaiting.type:
            node.intervals.append(Interval("person", moment(entry), None))


def moment(entry: Line) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()


def _tree(store: RunStore, run: RunRecord) -> dict[str, Node]:
    batches = Batch.all(store)
    places = {batch.path(name): (batch, name) for batch in batches for name in batch.schedule.names}
    root = Node(ROOT, run.workflow, "workflow", status=run.status, record=store.step(ROOT))
    root.start, root.end = run.created, run.finished
    nodes, wanted = {ROOT: root}, {}
    for entry in current_steps(store, batches):
        record = entry if isinstance(entry, StepRecord) else None
        path = id_of(entry)
        batch, parent, name, step = _place(store, record, places.get(path))
        actor = step.agent or step.tool or step.workflow or ""
        node = Node(path, name.lstrip(":"), step.kind, actor, batch=batch, parent=nodes[parent])
        if record:
            _take_record(node, record, run)
        nodes[path], wanted[node] = node, needs(step)
        nodes[parent].children.append(node)
    for node in nodes.values():
        _link(node.children, wanted)
    return nodes


def _place(
    store: RunStore, record: StepRecord | None, listed: tuple[Batch, str] | None
) -> tuple[Batch | None, str, str, Step]:
    """The step's batch, parent, name and text. What a fork borrowed whole has no batch."""
    if listed:
        batch, name = listed
        return batch, batch.head.owner, name, batch.schedule.child(name).step
    assert record and record.origin
    step = store.blobs.load_as(Assignment, record.assignment).step
    return None, record.origin.parent, record.origin.name, step


def _take_record(node: Node, record: StepRecord, run: RunRecord) -> None:
    is_cut_short = run.is_over and not record.is_over
    node.record, node.status = record, "cancelled" if is_cut_short else record.status
    node.is_reused = bool(record.result and record.result.run_id != run.id)
    if not node.is_reused:
        node.start = record.started or record.ended
        node.end = run.finished if is_cut_short else record.ended


def _link(siblings: list[Node], wanted: dict[Node, list[str]]) -> None:
    """A step waits for those that it names, and a batch for the one before it."""
    by_name = {node.name: node for node in siblings}
    batches: dict[Batch | None, list[Node]] = defaultdict(list)
    for node in siblings:
        batches[node.batch].append(node)
    last: list[Node] = []
    for batch in batches.values():
        own = set(batch)
        for node in batch:
            named = (by_name.get(name) for name in wanted[node])
            node.needs = [need for need in named if need in own and need is not node] or last
        needed = {need for node in batch if node.needs is not last for need in node.needs}
        last = [node for node in batch if node not in needed]
