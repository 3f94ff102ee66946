"""emaos from Python: the same calls as the command line."""

import builtins
import getpass
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from emaos.audit import chain
from emaos.audit.chain import Line, Verified
from emaos.base.deployment import Deployment, find_deployment
from emaos.base.environment import environment
from emaos.base.errors import UserError, unreadable
from emaos.documents.files import File
from emaos.project import Project
from emaos.service import Caller, Service, auditing, housekeeping, starting
from emaos.service.attaching import Attachments, Paths
from emaos.service.memory import Memory
from emaos.service.views import Run, RunSummary
from emaos.store.names import checked_name

Watcher = Callable[[Run], None]


class Client:
    """Drives the local stack, or the deployment named by `stack` or EMAOS_STACK."""

    def __init__(
        self,
        *,
        tenant: str | None = None,
        stack: str | None = None,
        project: Path | str = ".",
        profile: str | None = None,
        region: str | None = None,
        by: str | None = None,
    ) -> None:
        self.tenant = checked_name("tenant", tenant or environment().tenant)
        self.stack = stack or environment().stack
        if (profile or region) and not self.stack:
            cause = "a profile or a region is given, but no stack, so the local one would be used"
            raise UserError(cause, fix="add --stack NAME")
        self._folder, self.profile, self.region = project, profile, region
        self._caller = Caller(by or getpass.getuser())
        self._deployment: Deployment | None = None

    @property
    def project(self) -> Project:
        """Read afresh each time, so that an edit takes effect."""
        project = Project(self._folder)
        if self.stack:
            project.settings = project.settings.model_copy(update={"provider": "bedrock"})
        return project

    def service(self, deploying: Project | None = None) -> Service:
        """On the local stack, a given project's tools and settings take effect first."""
        if self.stack:
            found = self._deployment or find_deployment(self.stack, self.profile, self.region)
            if drift := deploying and deploying.drift_from(found):
                logging.getLogger("emaos").warning("warning: %s\n  fix: %s", *drift)
        else:
            found = _local_stack().up(deploying) if deploying else _local_stack().connect()
        known = self._deployment
        is_same = known and known.endpoint_url == found.endpoint_url
        if not (known and is_same and known.resources == found.resources):
            known = self._deployment = found  # Otherwise its clients are worth keeping.
        return Service(known, self.tenant, self._caller)

    @property
    def memory(self) -> Memory:
        """On the local stack, the project's embedding model takes effect first."""
        if not self.stack:
            _local_stack().prepare_memory(self.project)
        return self.service().memory

    def start(
        self,
        workflow: str | Path,
        input: Any = None,
        *,
        files: Paths | Mapping[str, Paths] = (),
        id: str | None = None,
    ) -> str:
        """Returns the run's id. Paths arrive as `input.files`; a mapping gives other names."""
        project = self.project
        try:
            definition = project.compile(workflow)
        except UserError as error:
            if self.stack and not project.root:
                error.fix += "; for the deployment's own workflows, run this in its project"
            raise
        attachments = Attachments(files)
        given = attachments.added_to({} if input is None else input)
        value = starting.checked_input(definition, given)  # Before the stack has to start.
        if id is not None:
            checked_name("run's id", id)
        service = self.service(project)
        if definition.uses_memory and not self.stack:
            _local_stack().prepare_memory(project)
        attachments.upload(service)
        return service.start_checked(definition, value, id)

    def run(
        self,
        workflow: str | Path,
        input: Any = None,
        *,
        files: Paths | Mapping[str, Paths] = (),
        id: str | None = None,
    ) -> Run:
        """Start a run, and wait until it ends or needs a person."""
        return self.wait(self.start(workflow, input, files=files, id=id))

    def wait(
        self, run_id: str, *, timeout: float | None = None, watch: Watcher | None = None
    ) -> Run:
        """`watch` is called from time to time with the run, less its outputs."""
        service, began = self.service(), time.monotonic()
        store, next_look = service.store(run_id), 0.0
        while store.run().status == "running":
            now = time.monotonic()
            if timeout is not None and now - began > timeout:
                raise TimeoutError(f"run '{run_id}' is still running after {timeout:g} s")
            if watch and now >= next_look:
                watch(service.show(run_id, outputs=False))
                next_look = now + max(0.4, 20 * (time.monotonic() - now))  # Large runs are slow.
            time.sleep(min(0.03 + (now - began) / 100, 0.5))
        return service.show(run_id)

    def show(self, run_id: str) -> Run:
        return self.service().show(run_id)

    def events(self, run_id: str) -> "builtins.list[Line]":
        return self.service().events(run_id)

    def cancel(self, run_id: str) -> Run:
        self.service().cancel(run_id)
        return self.show(run_id)

    def resume(
        self,
        run_id: str,
        *,
        budget_usd: Decimal | float | None = None,
        budget_tokens: int | None = None,
        budget_agents: int | None = None,
        budget_minutes: float | None = None,
        wait: bool = True,
    ) -> Run:
        """Run what is missing. A budget given here replaces the run's, and counts what is spent."""
        asked = {"usd": budget_usd, "tokens": budget_tokens}
        asked |= {"agents": budget_agents, "minutes": budget_minutes}
        budget = {name: amount for name, amount in asked.items() if amount is not None}
        project = self._project_for(run_id)
        daily_usd = project.settings.daily_usd if project else None
        self.service(project).resume(run_id, budget, daily_usd)
        return self.wait(run_id) if wait else self.show(run_id)

    def fork(
        self,
        run_id: str,
        from_step: str,
        *,
        workflow: str | Path | None = None,
        model: str | None = None,
        id: str | None = None,
        repeat_effects: bool = False,
        wait: bool = True,
    ) -> Run:
        """A new run that reuses all that does not depend on that step.

        Without `repeat_effects`, one that would make side effects again is refused with their list.
        """
        if workflow:
            project: Project | None = self.project
            definition = self.project.compile(workflow)
        else:
            project, definition = self._project_for(run_id), self.service().definition(run_id)
        if model:
            chosen = definition.models.get(model) or self.project.settings.resolve(model)
            definition = definition.with_model(chosen)
        service = self.service(project)
        new_id = service.fork(run_id, from_step, definition, id, repeat_effects=repeat_effects)
        return self.wait(new_id) if wait else self.show(new_id)

    def _project_for(self, run_id: str) -> Project | None:
        """The current project, if it could be the one that this run came from."""
        project, definition = self.project, self.service().definition(run_id)
        is_same = project.root and project.settings.provider == definition.models["fast"].provider
        has_tools = is_same and definition.catalog.tools.keys() <= project.catalog.tools.keys()
        return project if has_tools else None

    def approve(
        self,
        run_id: str,
        step: str,
        *,
        comment: str = "",
        value: Any = None,
        question: str | None = None,
    ) -> None:
        """With a `question`'s key, the answer counts only if the step still asks that one."""
        self.service().answer(
            run_id, step, approved=True, comment=comment, value=value, question=question
        )

    def reject(
        self, run_id: str, step: str, *, comment: str = "", question: str | None = None
    ) -> None:
        self.service().answer(run_id, step, approved=False, comment=comment, question=question)

    def download(self, file: File | Mapping[str, Any]) -> bytes:
        return self.service().blobs.read(File.model_validate(file).sha256)

    def export(self, run_id: str) -> "builtins.list[Line]":
        return self.service().export(run_id)

    def verify(self, run_id_or_file: str | Path, *, public_key: bytes | None = None) -> Verified:
        """Raises `emaos.audit.chain.Tampered`, naming the entry. With a key, needs no stack."""
        path = Path(run_id_or_file)
        if not (isinstance(run_id_or_file, Path) or path.suffix == ".jsonl" or path.is_file()):
            return self.service().verify(str(run_id_or_file))
        try:
            lines = chain.parse(path.read_bytes().splitlines())
        except OSError as problem:
            raise unreadable(problem, path) from problem
        if public_key:
            return chain.verify(lines, public_key)
        return auditing.verify_lines(self.service().deployment, lines)

    def erase(self) -> None:
        """Delete everything that is stored for this tenant."""
        housekeeping.erase(self.service().deployment, self.tenant)

    def list(self, *, status: str | None = None, limit: int = 20) -> "builtins.list[RunSummary]":
        runs: Iterable[RunSummary] = self.service().runs(status)
        return [*islice(runs, limit)]


def _local_stack() -> ModuleType:
    # Not at the top: it is slow to import, and a deployment needs none of it.
    from emaos_local import stack

    return stack
