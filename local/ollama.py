"""The provider `local`: an Ollama of the stack's own, over a store of models in the cache."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock

from emaos.base.errors import UserError
from emaos.spec.settings import ollama_name
from emaos_infra.bundling import megabytes
from emaos_infra.cache import cache_root, digest

from . import programs, web
from .home import Home
from .launcher import Emulator
from .progress import working
from .servers import Server, listen_anywhere
from .setup import network

MODEL_FILES = ["*.safetensors", "*.json", "*.txt", "*.model", "*.jinja"]
SKIPPED_FILES = ["*/*", "*_results.json", "trainer_state.json"]


def start(home: Home, previous: Server | None) -> Server:
    """Ollama has no login, and would let any user replace the model, so it runs enclosed."""
    program, emulator = programs.ollama(), Emulator.installed(enforce_iam=False)
    with listen_anywhere(previous) as listener:
        port, inherited = listener.getsockname()[1], listener.fileno()
        enclosure = (emulator.python, "-P", "-m", "emaos_emulator.enclosure", str(inherited))
        return Server.start(
            [*enclosure, program, "serve"],
            port=port,
            environment={**_environment(home, port), "PYTHONPATH": str(emulator.adapter)},
            log=home.log("ollama"),
            inherit=[inherited],
        )


def _environment(home: Home, port: int) -> dict[str, str]:
    return {
        **network(),
        "HOME": str(home.folder("ollama")),
        "OLLAMA_CONTEXT_LENGTH": "8192",
        "OLLAMA_FLASH_ATTENTION": "0",  # slower on a CPU
        "OLLAMA_HOST": f"{web.LOOPBACK}:{port}",
        "OLLAMA_MODELS": str(_store()),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # another home may be in the middle of an import
    }


@contextmanager
def _online(home: Home) -> Iterator[Server]:
    """A second Ollama, for a download: the stack's own cannot reach the network."""
    with listen_anywhere(None) as free:
        port = free.getsockname()[1]
    command, log = (programs.ollama(), "serve"), home.log("ollama")
    server = Server.start(command, port=port, environment=_environment(home, port), log=log)
    try:
        _wait_for(server, home)
        yield server
    finally:
        server.stop()


def has(model: str) -> bool:
    return _receipt(model).exists() and _receipt(model).read_text() == model


def load(model: str, server: Server, home: Home) -> None:
    """Returns once the server answers and has the model."""
    _wait_for(server, home)
    if has(model):
        return
    with FileLock(_store() / "import.lock"):
        if not has(model):
            if ollama_name(model) == model:
                with _online(home) as online:
                    _pull(model, online)
            else:
                _import(model, server)
            _drop_unused_blobs()
            _receipt(model).write_text(model)


def _wait_for(server: Server, home: Home) -> None:
    deadline = time.monotonic() + 60
    while web.status(f"{server.url}/api/version") != 200:
        time.sleep(0.05)
        if not server.is_running() or time.monotonic() > deadline:
            raise UserError("Ollama did not start", fix=f"see {home.log('ollama')}")


def _import(repo: str, server: Server) -> None:
    folder = cache_root() / "downloads" / digest(repo)  # kept until the end, so a retry resumes
    _download(repo, folder / "model")
    with working(f"Converting {repo}"):
        from .conversion import modelfile  # Slow to import.

        converted = modelfile(folder / "model", folder / "model.gguf")
        (folder / "Modelfile").write_text(converted or "FROM ./model\n")
        options = [] if converted else ["--quantize", "q8_0"]
        done = subprocess.run(
            [programs.ollama(), "create", ollama_name(repo), *options],
            cwd=folder,
            env={"HOME": str(folder), "OLLAMA_HOST": server.url, "OLLAMA_MODELS": str(_store())},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise UserError(
            f"Ollama cannot import '{repo}': {done.stderr.rpartition('Error: ')[2].strip()}",
            fix="set EMAOS_MODEL to a repository of safetensors weights, or to an Ollama model",
        )
    shutil.rmtree(folder)


def _download(repo: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    fetch = partial(
        snapshot_download,
        repo,
        local_dir=folder,
        allow_patterns=MODEL_FILES,
        ignore_patterns=SKIPPED_FILES,
    )
    try:
        with working(f"Downloading {repo}") as report:
            total = sum(file.file_size or 0 for file in fetch(dry_run=True)) / 2**20  # type: ignore
            with _repeating(lambda: report(megabytes(folder), total)):
                fetch()
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        raise UserError(
            f"cannot download '{repo}' from Hugging Face: {error}",
            fix="check the network and EMAOS_MODEL; an Ollama model with a '/' needs its ':tag'",
        ) from error


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(0.5):
            with suppress(FileNotFoundError):  # a finished file has just been renamed
                action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _pull(model: str, server: Server) -> None:
    try:
        with working(f"Downloading {model}") as report:
            for line in web.call(f"{server.url}/api/pull", {"model": model}):
                update = json.loads(line)
                if "error" in update:
                    raise OSError(update["error"])
                if "total" in update:
                    report(update.get("completed", 0), update["total"])
    except (OSError, HTTPException) as error:
        raise UserError(
            f"Ollama cannot pull '{model}': {error}",
            fix="check the network, and that EMAOS_MODEL is a name from ollama.com/library",
        ) from error


def _drop_unused_blobs() -> None:
    """An import leaves the weights at full size beside the quantized ones."""
    manifests = (_store() / "manifests").rglob("*")
    used = "".join(manifest.read_text() for manifest in manifests if manifest.is_file())
    for blob in (_store() / "blobs").iterdir():
        if blob.name.removeprefix("sha256-") not in used:
            shutil.rmtree(blob) if blob.is_dir() else blob.unlink()


def _receipt(model: str) -> Path:
    """Holds the source of the model that has this one's name in the store."""
    return _store() / f"{digest(ollama_name(model))}.source"


def _store() -> Path:
    return cache_root() / "models"
