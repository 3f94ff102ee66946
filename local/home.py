"""EMAOS_HOME: one local stack's data, and the records of how it runs."""

import os
import stat
from pathlib import Path
from typing import ClassVar, Literal, Self

from filelock import FileLock
from platformdirs import user_data_path
from pydantic import BaseModel, ValidationError

from emaos.base.environment import environment
from emaos.base.errors import UserError


def make_private(folder: Path, variable: str) -> None:
    """Whoever can write to the home or the cache chooses the code that the stack runs."""
    fix = f"set {variable} to a folder of your own"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & stat.S_ISVTX:  # such as /tmp
            cause = "this folder is another user's, or is shared by all"
            raise UserError(cause, fix=fix, place=str(folder))
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        cause = f"cannot keep the local stack's files here: {error.strerror}"
        raise UserError(cause, fix=fix, place=str(folder)) from error


class Home:
    def __init__(self) -> None:
        named = environment().home
        self.root = (Path(named).expanduser() if named else user_data_path("emaos")).resolve()

    def lock(self) -> FileLock:
        """Held while the stack is started, changed or stopped."""
        return FileLock(self.folder(".") / "lock")

    def folder(self, name: str) -> Path:
        """A folder that only the user can read."""
        for folder in (self.root, self.root / name):
            make_private(folder, "EMAOS_HOME")
        return self.root / name

    def log(self, name: str) -> Path:
        return self.folder("logs") / f"{name}.log"


class Record(BaseModel):
    """A file in the home that is replaced whole, and that only the user can read."""

    FILE: ClassVar[str]
    format: Literal[1] = 1

    @classmethod
    def read(cls, home: Home) -> Self:
        file = (home.folder(".") if home.root.exists() else home.root) / cls.FILE
        try:
            return cls.model_validate_json(file.read_bytes()) if file.exists() else cls()
        except ValidationError as error:
            raise UserError(
                "this file is damaged, or was written by a newer emaos",
                fix="upgrade emaos, or delete the file: it holds no runs",
                place=str(file),
            ) from error

    def write(self, home: Home) -> None:
        if self == self.read(home) and (home.root / self.FILE).exists():
            return
        draft = home.folder(".") / f"{self.FILE}.tmp"
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(self.model_dump_json(indent=1))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(home.root / self.FILE)
