"""Reading and writing one run."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.base.errors import NotFound
from emaos.store.blobs import Blobs
from emaos.store.bus import publish
from emaos.store.events import Event
from emaos.store.notes import Notes
from emaos.store.records import FORMAT, Row, RunRecord, Seal, StepRecord, Versioned, Write, step_key
from emaos.store.table import Refused, Table

ENTRY, _SEAL = "entry#", "seal#"


def entry_key(time_ns: int) -> str:
    return f"{ENTRY}{time_ns:020}"


class VersionConflict(Exception):
    """Someone else changed the record first."""


class RunStore:
    def __init__(self, deployment: Deployment, tenant: str, run_id: str) -> None:
        self.deployment, self.tenant, self.run_id = deployment, tenant, run_id
        self.pk = f"{tenant}#{run_id}"
        self.blobs = Blobs(deployment, tenant)
        self.runs, self.calls = Table(deployment, "runs"), Table(deployment, "calls")
        self.audit = Table(deployment, "audit")
        self._unannounced: list[Event] = []
        self._trace = ""
        self._uses_memory: bool = False

    def find_run(self) -> RunRecord | None:
        row = self.runs.get(self.pk, "run")
        return self._read_run(row) if row else None

    def _read_run(self, row: Row) -> RunRecord:
        run = RunRecord.from_row(row)
        self._uses_memory, self._trace = run.uses_memory, run.trace
        return run

    def run(self) -> RunRecord:
        if run := self.find_run():
            return run
        raise NotFound(f"there is no run '{self.run_id}'", fix="`emaos list` shows the runs")

    def step(self, path: str) -> StepRecord | None:
        row = self.runs.get(self.pk, step_key(path))
        return StepRecord.from_row(row) if row else None

    def run_and_step(self, path: str) -> tuple[RunRecord, StepRecord] | None:
        rows = self.runs.get_many(self.pk, ["run", step_key(path)])
        if len(rows) < 2:
            return None
        return self._read_run(rows["run"]), StepRecord.from_row(rows[step_key(path)])

    def steps(self, paths: Iterable[str]) -> dict[str, StepRecord]:
        rows = self.runs.get_many(self.pk, map(step_key, paths)).values()
        return {record.path: record for record in map(StepRecord.from_row, rows)}

    def all_steps(self, prefix: str = "") -> list[StepRecord]:
        return [StepRecord.from_row(row) for row in self.runs.query(self.pk, step_key(prefix))]

    def has_more_steps_than(self, count: int) -> bool:
        keys = self.runs.query(self.pk, step_key(""), ProjectionExpression="sk", Limit=count + 1)
        return any(islice(keys, count, None))

    def entries(self, after: str = "", **options: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        """The audit log's entries with their keys, which sort by time."""
        rows = self.audit.between(self.pk, f"{after}~" if after else ENTRY, f"{ENTRY}~", **options)
        return ((row["sk"], json.loads(row["body"])) for row in rows)

    def seals(self) -> list[Seal]:
        return [Seal.model_validate_json(row["body"]) for row in self.audit.query(self.pk, _SEAL)]

    def add_seal(self, seal: Seal) -> None:
        row = {"format": FORMAT, "body": seal.model_dump_json()}
        self.save(also=[self.audit.insert(self.pk, f"{_SEAL}{seal.line['number']:06}", row)])

    def reserve_id(self, request: str) -> Write:
        """A fork writes rows before its run exists, so the id is first made one request's alone."""
        row = {"format": FORMAT, "request": request}
        is_ours = "attribute_not_exists(pk) OR #request = :request"
        return self.runs.put(self.pk, "request", row, is_ours, request=request)

    def save(
        self, *records: Versioned, events: Sequence[Event] = (), also: Sequence[Write] = ()
    ) -> None:
        """One transaction holds a change and its audit entries, so neither exists alone."""
        entries = [self._entry(event) for event in events if event.is_audited]
        if self._uses_memory:
            entries += Notes(self.deployment, self.tenant).about(self.run_id, events)
        try:
            self.runs.write(*(self._put(r, r.version + 1) for r in records), *also, *entries)
        except Refused as refusal:
            raise VersionConflict from refusal
        for record in records:
            record.version += 1
            self._trace = record.trace if isinstance(record, RunRecord) else self._trace
        self._unannounced += events

    def change_run(self, change: Callable[[RunRecord], None]) -> RunRecord:
        """Call `change`, which saves, again for as long as others get in before it."""
        while True:
            run = self.run()
            try:
                change(run)
            except VersionConflict:
                continue
            return run

    def announce(self, *events: Event) -> None:
        """Put these events on the bus, with those of everything that was saved."""
        unannounced, self._unannounced = [*self._unannounced, *events], []
        publish(self.deployment, self.tenant, self.run_id, unannounced, self._trace)

    def amend(self, record: Versioned) -> Write:
        """Adds what a newer format needs. The version stays, since questions are keyed by it."""
        return self._put(record, record.version)

    def _put(self, record: Versioned, version: int) -> Write:
        body = {**record.model_dump(mode="json", exclude_none=True), "version": version}
        row: Row = {"format": FORMAT, "version": version, "body": to_json(body)}
        condition = "#version = :version" if record.version else "attribute_not_exists(pk)"
        table: Table = getattr(self, record.table)
        row |= record.indexed()
        return table.put(self.pk, record.key, row, condition, version=record.version)

    def _entry(self, event: Event) -> Write:
        row = {"format": FORMAT, "body": to_json(event.head(self.run_id) | event.body())}
        return self.audit.insert(self.pk, f"{entry_key(event.time_ns)}#{secrets.token_hex(4)}", row)
