"""Downloads and builds, kept in the user's cache folder and shared by every project and home."""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from emaos.base.environment import environment

Files = Mapping[str, Path]
"""Files by their name in a bundle."""


def cache_root() -> Path:
    return Path(environment().cache or user_cache_path("emaos")).resolve()


def cached(folder: Path, build: Callable[[Path], object]) -> Path:
    """`folder`, filled once by `build`. A build that was cut short is never used.

    It is built in place and then marked, because environments cannot be moved.
    """
    done = folder.with_name(f"{folder.name}.done")
    if done.exists() and folder.exists():
        return folder
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def digest(*parts: str | Files) -> str:
    """A short name for these texts and for these files' names and contents."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(hashlib.sha256(part.encode()).digest())
        else:
            for name, file in sorted(part.items()):
                total.update(name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return total.hexdigest()[:16]


def snapshot(files: Files, parent: Path, then: Callable[[Path], None] | None = None) -> Path:
    """A copy of the files in a folder that is named by their contents."""

    def copy(folder: Path) -> None:
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / name)
        if then:
            then(folder)

    return cached(parent / digest(files), copy)
