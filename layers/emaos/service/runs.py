"""Everything that one tenant can do with its runs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from emaos.audit.chain import Line, Verified
from emaos.base.deployment import Deployment
from emaos.base.errors import Forbidden
from emaos.documents.files import File
from emaos.engine import stopping
from emaos.service import answering, auditing, mending, starting, views
from emaos.service.forking import Fork
from emaos.service.inputs import check_file_size
from emaos.service.memory import Memory
from emaos.spec.definition import Definition
from emaos.store.blobs import Blobs
from emaos.store.names import checked_name
from emaos.store.records import AnswerRecord, RunRecord
from emaos.store.run_store import RunStore
from emaos.store.tenants import Tenant


@dataclass(frozen=True)
class Caller:
    name: str
    groups: Collection[str] | None = None
    """None for someone with the stack's own AWS credentials, whom no group can limit."""


class Service:
    def __init__(self, deployment: Deployment, tenant: str, caller: Caller) -> None:
        self.deployment, self.caller = deployment, caller
        self.tenant = checked_name("tenant", tenant)
        self.blobs = Blobs(deployment, tenant)

    @property
    def memory(self) -> Memory:
        return Memory(self.deployment, self.tenant, self.caller.name)

    def store(self, run_id: str) -> RunStore:
        return RunStore(self.deployment, self.tenant, checked_name("run's id", run_id))

    def upload(self, name: str, data: bytes) -> File:
        check_file_size(len(data), name)
        return File.create(name, data, self.blobs)

    def start(self, definition: Definition, input: Any, run_id: str | None = None) -> str:
        """Returns the run's id. Starting an id again with the same input changes nothing."""
        return self.start_checked(definition, starting.checked_input(definition, input), run_id)

    def start_checked(self, definition: Definition, value: Any, run_id: str | None) -> str:
        """For what `starting.checked_input` gave, since checking a large input takes seconds."""
        store = self.store(starting.new_id() if run_id is None else run_id)
        starting.start(store, definition, value, self.caller.name)
        return store.run_id

    def fork(
        self,
        run_id: str,
        from_step: str,
        definition: Definition,
        new_id: str | None = None,
        *,
        repeat_effects: bool = False,
    ) -> str:
        source, store = self.store(run_id), self.store(new_id or starting.new_id())
        given = starting.checked_input(definition, self.blobs.load(source.run().input))
        fork = Fork(source, from_step, definition, repeat_effects)
        starting.start(store, definition, given, self.caller.name, fork)
        return store.run_id

    def definition(self, run_id: str) -> Definition:
        return self.blobs.load_as(Definition, self.store(run_id).run().definition)

    def show(self, run_id: str, *, outputs: bool = True) -> views.Run:
        return views.view(self.store(run_id), outputs=outputs)

    def runs(
        self, status: str | None = None, before: str | None = None, search: str = ""
    ) -> Iterator[views.RunSummary]:
        """Newest first, read as they are needed. `before` is the id of the last one seen."""
        for run in self.records(before):
            about = f"{run.id} {run.workflow} {run.caller or ''}".casefold()
            if status in (None, run.status) and all(w in about for w in search.casefold().split()):
                yield views.summary(self.store(run.id), run)

    def records(self, before: str | None = None) -> Iterator[RunRecord]:
        last = self.store(before).run() if before else None
        return Tenant(self.deployment, self.tenant).runs(last)

    def events(self, run_id: str) -> list[Line]:
        store = self.store(run_id)
        store.run()
        return [entry for _, entry in store.entries()]

    def cancel(self, run_id: str) -> None:
        stopping.cancel(self.store(run_id), self.caller.name)

    def resume(self, run_id: str, budget: dict[str, Any], daily_usd: Decimal | None = None) -> None:
        starting.resume(self.store(run_id), self.caller.name, budget, daily_usd)

    def answer(
        self,
        run_id: str,
        step: str,
        *,
        approved: bool,
        comment: str = "",
        value: Any = None,
        question: str | None = None,
    ) -> None:
        """With `question`, the answer counts only if the step still asks the one of that key."""
        store = self._to_answer(run_id)
        if approved and value is not None and not question and mending.mends(store, step, value):
            return self.mend(run_id, step, value, comment)
        given = AnswerRecord(approved=approved, by=self.caller.name, comment=comment)
        return answering.answer(store, step, given, value, self.caller.groups, question)

    def mend(self, run_id: str, step: str, value: Any, comment: str = "") -> None:
        """Replace the result that a person gave for the step's call, and redo what rests on it."""
        store, by = self._to_answer(run_id), self.caller.name
        answer = AnswerRecord(approved=True, by=by, comment=comment)
        mending.replace_result(store, step, value, answer)
        starting.resume(store, by, {}, None, is_mended=True)

    def _to_answer(self, run_id: str) -> RunStore:
        store = self.store(run_id)
        if self.caller.groups is not None and store.run().caller == self.caller.name:
            raise Forbidden("nobody may answer a run that they started", fix="ask a colleague")
        return store

    def export(self, run_id: str) -> list[Line]:
        return auditing.export(self.store(run_id))

    def verify(self, run_id: str) -> Verified:
        return auditing.verify_run(self.store(run_id))
