"""The models in the cache, laid out as Ollama keeps them. No Ollama is given this folder."""

import hashlib
import json
from pathlib import Path

from filelock import FileLock

from emaos.base.errors import UserError
from emaos.spec.settings import ollama_name
from emaos_infra.cache import cache_root, digest


def has(model: str) -> bool:
    return _receipt(model).exists() and _receipt(model).read_text() == model


def lock() -> FileLock:
    return FileLock(_root() / "import.lock")


def manifests_in(store: Path) -> dict[Path, bytes]:
    files = (path for path in store.glob("manifests/**/*") if path.is_file())
    return {path.relative_to(store): path.read_bytes() for path in files}


def adopt(model: str, store: Path, manifests: dict[Path, bytes]) -> None:
    """Moves a model here from another store, checking each of its files against its name."""
    for name in {name for manifest in manifests.values() for name in _blobs_of(manifest)}:
        blob = store / "blobs" / name
        with blob.open("rb") as file:
            is_intact = f"sha256-{hashlib.file_digest(file, 'sha256').hexdigest()}" == name
        if not is_intact:
            blob.unlink()
            raise UserError(f"a file of the model '{model}' is damaged", fix="try again")
        (_root() / "blobs").mkdir(exist_ok=True)
        blob.replace(_root() / "blobs" / name)
    _write(manifests, _root())
    _receipt(model).write_text(model)
    used = {name for manifest in manifests_in(_root()).values() for name in _blobs_of(manifest)}
    for blob in _root().glob("blobs/*"):
        if blob.name not in used:
            blob.unlink()


def mirror(store: Path) -> None:
    """Gives another store every model, in such a way that deleting one there costs nothing."""
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    for blob in _root().glob("blobs/*"):
        if (link := store / "blobs" / blob.name).resolve() != blob.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(blob)
    _write(dict(manifests_in(_root()).items() - manifests_in(store).items()), store)


def _write(manifests: dict[Path, bytes], store: Path) -> None:
    for name, manifest in manifests.items():
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_bytes(manifest)


def _blobs_of(manifest: bytes) -> list[str]:
    parts = json.loads(manifest)
    return [part["digest"].replace(":", "-") for part in (parts["config"], *parts["layers"])]


def _receipt(model: str) -> Path:
    """Holds the source of the model that has this one's name in the store."""
    return _root() / f"{digest(ollama_name(model))}.source"


def _root() -> Path:
    return cache_root() / "models"
