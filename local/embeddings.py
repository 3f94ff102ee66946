"""The model that the local stack's memory embeds with. It is downloaded when first needed."""

import os
import re
from pathlib import Path

from emaos.base.environment import Environment
from emaos.base.errors import UserError
from emaos.project import Project
from emaos.providers import embedder
from emaos.spec.settings import Settings
from emaos_infra.cache import cache_root, cached, digest

from .progress import working


def environment(settings: Settings) -> dict[str, str]:
    model = embedder.chosen(settings)
    return Environment(
        embedder=model.model_dump_json(),
        embedder_daily_usd=settings.daily_usd,
        embedder_folder=_folder(model.id),
    ).variables()


def download(settings: Settings) -> None:
    if (model := embedder.chosen(settings)).provider == "local":
        cached(_folder(model.id), lambda folder: _fetch(model.id, folder))


def download_if_used(project: Project) -> None:
    """A run that HTTP or an upload starts has nobody to download it."""
    texts = (path.read_bytes() for path in project.workflows.values())
    if any(re.search(rb"(?im)^[^#\n]*\bmemory\"?:\s*true", text) for text in texts):
        download(project.settings)


def _folder(repo: str) -> Path:
    return cache_root() / "embedders" / digest(repo)


def _fetch(repo: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        with working(f"Downloading {repo}"):
            for name in (embedder.TOKENIZER, embedder.WEIGHTS):  # Workers look for the weights.
                hf_hub_download(repo, name, local_dir=folder)
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        raise UserError(
            f"cannot download '{repo}' from Hugging Face: {error}",
            fix=f"check the network; embedding_model needs {embedder.WEIGHTS} and "
            f"{embedder.TOKENIZER}",
        ) from error
