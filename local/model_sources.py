"""Gets a model into an Ollama: from Hugging Face, or by its Ollama name."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path

from emaos.base.errors import UserError
from emaos.spec.settings import ollama_name
from emaos_infra.bundling import megabytes

from . import programs, web
from .progress import working
from .servers import Server

MODEL_FILES = ["*.safetensors", "*.json", "*.txt", "*.model", "*.jinja"]
SKIPPED_FILES = ["*/*", "*_results.json", "trainer_state.json"]


def convert(repo: str, server: Server, folder: Path) -> None:
    _download(repo, folder / "model")
    with working(f"Converting {repo}"):
        from .conversion import modelfile  # Slow to import.

        converted = modelfile(folder / "model", folder / "model.gguf")
        (folder / "Modelfile").write_text(converted or "FROM ./model\n")
        options = [] if converted else ["--quantize", "q8_0"]
        done = subprocess.run(
            [programs.ollama(), "create", ollama_name(repo), *options],
            cwd=folder,
            env={"HOME": str(folder), "OLLAMA_HOST": server.url},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise UserError(
            f"Ollama cannot import '{repo}': {done.stderr.rpartition('Error: ')[2].strip()}",
            fix="set EMAOS_MODEL to a repository of safetensors weights, or to an Ollama model",
        )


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


def pull(model: str, server: Server) -> None:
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
