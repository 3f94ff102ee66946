"""The provider `local`: an Ollama of the stack's own.

Ollama has no login, and whoever can replace a model can steer the owner's tools. So the stack's
Ollama is enclosed and can save no model, and a second one makes each in a scratch store.
"""

import re
import shutil
import time
from pathlib import Path

import psutil

from emaos.base.errors import UserError
from emaos.spec.settings import ollama_name
from emaos_infra.cache import cache_root, digest

from . import model_sources, model_store, programs, web
from .home import Home
from .launcher import Emulator
from .servers import Server, listen_anywhere
from .setup import network

FILE_BYTES = 128
"""Enough for the file with which Ollama looks for a GPU, and too little to name any weights."""
# In Ollama's log of requests. An uploaded blob changes nothing until a manifest names it.
_CHANGE = re.compile(r'\| (?:POST|PUT|DELETE) +"(?!/api/blobs/)')


def start(home: Home, previous: Server | None) -> Server:
    folder = home.folder("ollama")
    (folder / ".ollama").mkdir(exist_ok=True)
    (folder / ".ollama" / "id_ed25519").touch()  # It would write a key that only downloads need.
    return _serve(folder, home.log("ollama"), ["--private", f"--file-bytes={FILE_BYTES}"], previous)


def load(model: str, server: Server, home: Home) -> None:
    """Returns once the server answers and has the model."""
    if not model_store.has(model):
        with model_store.lock():
            if not model_store.has(model):
                _make(model)
    model_store.mirror(home.folder("ollama") / "models")
    _wait_for(server, home.log("ollama"))


def _make(model: str) -> None:
    folder = cache_root() / "downloads" / digest(model)  # Kept until the end, so a retry resumes.
    store, log, is_pulled = folder / "models", folder / "ollama.log", ollama_name(model) == model
    shutil.rmtree(store / "manifests", ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    maker = _serve(folder, log, [] if is_pulled else ["--private"])
    try:
        _wait_for(maker, log)
        if is_pulled:
            model_sources.pull(model, maker)
        else:
            model_sources.convert(model, maker, folder)
        manifests = model_store.manifests_in(store)
        is_ours = _was_asked_once(maker, log)
    finally:
        maker.stop()
    if not is_ours:
        cause = f"something else used the Ollama that was fetching '{model}', so it is not trusted"
        raise UserError(cause, fix=f"see {log}, and try again")
    model_store.adopt(model, store, manifests)
    shutil.rmtree(folder)


def _was_asked_once(server: Server, log: Path) -> bool:
    """A request is logged when it ends, so none may be open."""
    for _ in range(50):
        sockets = psutil.Process(server.pid).net_connections("tcp")
        if not any(s.raddr and s.laddr and s.laddr.port == server.port for s in sockets):
            return len(_CHANGE.findall(log.read_text(errors="replace"))) == 1
        time.sleep(0.1)
    return False


def _serve(folder: Path, log: Path, limits: list[str], previous: Server | None = None) -> Server:
    program, emulator = programs.ollama(), Emulator.installed(enforce_iam=False)
    with listen_anywhere(previous) as listener:
        port, inherited = listener.getsockname()[1], listener.fileno()
        enclosure = [str(emulator.python), "-P", "-m", "emaos_emulator.enclosure", *limits]
        environment = {
            **network(),
            "HOME": str(folder),
            "OLLAMA_CONTEXT_LENGTH": "8192",
            "OLLAMA_FLASH_ATTENTION": "0",  # slower on a CPU
            "OLLAMA_HOST": f"{web.LOOPBACK}:{port}",
            "OLLAMA_MODELS": str(folder / "models"),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",  # or a download could not resume
            "PYTHONPATH": str(emulator.adapter),
        }
        command = [*enclosure, str(inherited), str(program), "serve"]
        return Server.start(
            command, port=port, environment=environment, log=log, inherit=[inherited]
        )


def _wait_for(server: Server, log: Path) -> None:
    deadline = time.monotonic() + 60
    while web.status(f"{server.url}/api/version") != 200:
        time.sleep(0.05)
        if not server.is_running() or time.monotonic() > deadline:
            raise UserError("Ollama did not start", fix=f"see {log}")
