"""Brings a home's local stack up and down."""

import json
import os
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from emaos.base.environment import environment
from emaos.base.errors import UserError

if os.name != "posix":
    raise UserError("the local stack needs Linux or macOS", fix="on Windows, use WSL")
if not all(map(find_spec, ("huggingface_hub", "psutil"))):
    raise UserError(
        "emaos was installed without the local stack",
        fix='run `pip install ".[local]"` in its folder, or name a deployment with --stack',
    )

from emaos.base.deployment import Deployment, Resources
from emaos.project import Project
from emaos.service import recover

from . import embeddings, launcher, model_store, ollama, providers, template
from .home import Home, Record
from .inbox_recovery import recover_inbox
from .launcher import Emulator
from .servers import Server
from .setup import Setup, library


class State(Record):
    """What was last started and deployed. A server stays listed when stopped, for its port."""

    FILE = "stack.json"

    emulator: Server | None = None
    emulator_version: str = ""
    enforce_iam: bool = False
    ollama: Server | None = None
    template: str = ""
    outputs: dict[str, str] = Field(default_factory=dict)
    recovered: bool = False

    def is_up(self) -> bool:
        return self.recovered and self.emulator is not None and self.emulator.is_running()

    def is_usable(self) -> bool:
        """An older emaos may have left a stack running that lacks some resource."""
        try:
            return self.is_up() and bool(Resources.model_validate_json(self.outputs["Resources"]))
        except ValidationError:
            return False

    def deployment(self) -> Deployment:
        assert self.emulator
        resources = Resources.model_validate_json(self.outputs["Resources"])
        return Deployment(launcher.session(), self.emulator.url, resources)


def up(project: Project) -> Deployment:
    """The stack, running this project with its settings. Does only what is not done yet."""
    home = Home()
    launcher.fixed_port()  # a wrong one is refused before any download
    emulator = Emulator.installed(enforce_iam=environment().enforce_iam == "1")
    synthesized = template.synthesized()
    embeddings.download_if_used(project)
    with home.lock():
        state, setup = State.read(home), Setup.of(project, home)
        settings = project.settings
        is_local = setup.provider == "local"
        setup.model, *others = settings.local_models if is_local else [settings.model or ""]
        reached = _reach_model(setup, state, home, others)
        setup.model_environment = providers.switch(Setup.read(home).model_environment, reached)
        return _run(emulator, synthesized, setup, state, home)


def connect() -> Deployment:
    """The stack as it is or, if it is down, as it last was. Downloads no model."""
    home = Home()
    if (state := State.read(home)).is_usable():
        return state.deployment()
    with home.lock():
        state, setup = State.read(home), Setup.read(home)
        if state.is_usable():
            return state.deployment()
        setup.library = library()
        if setup.provider == "local" and model_store.has(setup.model):
            setup.model_environment |= _reach_model(setup, state, home)
        emulator = Emulator.installed(enforce_iam=state.enforce_iam)
        return _run(emulator, template.synthesized(), setup, state, home)


def prepare_memory(project: Project) -> None:
    """The stack, with this project's embedding model. Its tools and chat model stay as they are."""
    embeddings.download(project.settings)
    connect()
    with (home := Home()).lock():
        setup = Setup.read(home)
        setup.environment |= embeddings.environment(project.settings)
        if project.settings.provider == "bedrock":
            setup.model_environment = providers.switch(setup.model_environment, providers.bedrock())
        setup.write(home)


def down() -> None:
    home = Home()
    if not home.root.exists():
        return
    with home.lock():
        state = State.read(home)
        for server in filter(None, (state.emulator, state.ollama)):
            server.stop()
        shutil.rmtree(home.folder("tmp"), ignore_errors=True)


def status() -> dict[str, Any]:
    home = Home()
    state, setup = State.read(home), Setup.read(home)
    if not (state.emulator and state.is_up()):
        return {"running": False, "home": str(home.root)}
    api = state.outputs.get("ApiUrl")
    return {
        "running": True,
        "home": str(home.root),
        "endpoint_url": state.emulator.url,
        **({"api_url": launcher.api_url(state.emulator, api)} if api else {}),
        "bucket": json.loads(state.outputs["Resources"])["bucket"],
        "region": launcher.REGION,
        "pid": state.emulator.pid,
        "provider": setup.provider or None,
        "model": setup.model or None,
    }


def _reach_model(
    setup: Setup, state: State, home: Home, others: Sequence[str] = ()
) -> dict[str, str]:
    if setup.provider == "bedrock":
        return providers.bedrock()
    if setup.provider == "openai":
        return providers.openai()
    if setup.provider == "ollama":
        return providers.ollama(setup.model)
    if not (state.ollama and state.ollama.is_running()):
        if state.ollama:
            state.ollama.stop()
        state.ollama = ollama.start(home, state.ollama)
        state.write(home)
    for model in (setup.model, *others):
        ollama.load(model, state.ollama, home)
    return {providers.MODEL_URL: state.ollama.url}


def _run(
    emulator: Emulator, synthesized: Path, setup: Setup, state: State, home: Home
) -> Deployment:
    setup.write(home)
    server = state.emulator
    if not (
        server
        and server.is_running()
        and state.emulator_version == emulator.version
        and launcher.fixed_port() in (None, server.port)
    ):
        server = _restart(emulator, setup, state, home)
    if not state.recovered:
        launcher.wait_for(server, home)
    if state.template != synthesized.name:
        state.outputs = template.deploy(synthesized, launcher.session(), server.url)
        launcher.checkpoint(server)
        state.template = synthesized.name
        state.write(home)
    deployment = state.deployment()
    if not state.recovered:
        recover(deployment)
        recover_inbox(deployment)
        state.recovered = True
        state.write(home)
    return deployment


def _restart(emulator: Emulator, setup: Setup, state: State, home: Home) -> Server:
    if previous := state.emulator:
        if launcher.fixed_port() not in (None, previous.port):
            launcher.claim_port(previous).close()  # a port in use leaves a running stack alone
        previous.stop()
    setup.forget_other_projects(home)
    if not (home.root / "data" / "journal.sqlite").exists():
        state.template = ""
    with launcher.claim_port(previous) as listener:
        state.emulator = emulator.start(home, listener)
    state.emulator_version, state.enforce_iam = emulator.version, emulator.enforce_iam
    state.recovered = False
    state.write(home)
    return state.emulator
