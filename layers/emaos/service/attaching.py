"""Files and folders on the caller's machine, as part of a run's input."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from emaos.base.errors import NotFound, UserError, unreadable
from emaos.documents.files import File
from emaos.service.inputs import check_file_size
from emaos.service.runs import Service
from emaos.spec.format import MAX_ITEMS

Paths = str | Path | Sequence[str | Path]

_NOT_CONTENT = ("node_modules", "__pycache__", "Thumbs.db", "desktop.ini")


class Attachments:
    """`files` is always a list. Under another name, one file is itself and a folder is a list."""

    def __init__(self, given: Paths | Mapping[str, Paths]) -> None:
        self._paths: dict[str, Path] = {}
        self._values: dict[str, Any] = {}
        named = given if isinstance(given, Mapping) else {"files": given} if given else {}
        for name, paths in named.items():
            roots = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
            files = [self._file(*entry) for entry in _named(roots)]
            is_one = name != "files" and isinstance(paths, str | Path) and roots[0].is_file()
            self._values[name] = files[0] if is_one else files

    def added_to(self, given: Any) -> Any:
        if not self._values:
            return given
        if not isinstance(given, dict):
            raise UserError("files can be added only to an object", fix="use {…}", place="input")
        for name in given.keys() & self._values.keys():
            cause = f"'{name}' is given as input and as files"
            raise UserError(cause, fix="keep one", place="input")
        return {**given, **self._values}

    def upload(self, service: Service) -> None:
        with ThreadPoolExecutor(8) as pool:
            paths = self._paths.values()
            list(pool.map(lambda path: service.blobs.write(path.read_bytes()), paths))

    def _file(self, name: str, path: Path) -> dict[str, Any]:
        try:
            check_file_size(path.stat().st_size, str(path))
            data = path.read_bytes()
        except OSError as problem:
            raise unreadable(problem, path, "make it readable") from problem
        file = File.of(name.encode(errors="replace").decode(), data)  # A name need not be UTF-8.
        self._paths[file.sha256] = path
        return file.model_dump()


def _named(roots: list[Path]) -> list[tuple[str, Path]]:
    """A file goes by its path inside the given folder, or in full where two would clash."""
    found: dict[Path, str] = {}
    for root in roots:
        if not root.exists():
            raise NotFound("no such file or folder", fix="check the path", place=str(root))
        for path in _inside(root) if root.is_dir() else [root]:
            found[path] = path.relative_to(root).as_posix() if root.is_dir() else path.name
            if len(found) > MAX_ITEMS:
                cause = f"it has over {MAX_ITEMS:,} files"
                raise UserError(cause, fix="give fewer", place=str(root))
        if root.is_dir() and not any(_inside(root)):
            raise UserError("the folder has no files", fix="check the path", place=str(root))
    clash = len(set(found.values())) < len(found)
    return [(path.as_posix() if clash else name, path) for path, name in found.items()]


def _is_content(name: str) -> bool:
    return name == ".github" or (not name.startswith(".") and name not in _NOT_CONTENT)


def _inside(root: Path) -> Iterator[Path]:
    """Hidden files and links out of the folder are left out: they are often secrets."""

    def refuse(problem: OSError) -> None:
        raise unreadable(problem, problem.filename, "make it readable")

    for folder, folders, names in os.walk(root, onerror=refuse):
        content = filter(_is_content, folders)
        folders[:] = sorted(n for n in content if not Path(folder, n, "pyvenv.cfg").exists())
        paths = (Path(folder, name) for name in sorted(names) if _is_content(name))
        yield from (p for p in paths if p.is_file() and p.resolve().is_relative_to(root.resolve()))
