"""What a sandbox is asked to do, and what it answers."""

import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from pydantic import BaseModel

from emaos.base.environment import environment
from emaos.toolhost.declare import ToolError

INSTALL_SECONDS = 240
MAX_SECONDS = 540
ANSWER_BYTES = 1_000_000

# Packages are fetched with the network on, so nothing here may name a place or an option.
_PYPI = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w.,\s-]*\])?[\w\s.,*+!<>=~()]*(;[^@/\\]*)?", re.ASCII)
_ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar|tbz|txz|tlz)\b", re.IGNORECASE)
_NPM_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_NPM_RANGE = re.compile(r"(?!\.)[\w .*+^~<>=|-]*", re.ASCII)


class Unavailable(ToolError):
    """The code was not run, or the sandbox gave no result."""


class Outcome(BaseModel):
    exit_code: int | None = None
    """None if the command ran out of time, or never started."""
    timed_out: bool = False
    output: str = ""
    """The end of what the command printed or, if it never started, why."""
    not_installed: list[str] = []
    """Packages that the command had to do without."""


@dataclass(frozen=True)
class Job:
    command: str
    """A shell command, run in `folder` of a copy of the files."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    folder: str = ""
    pypi: Sequence[str] = ()
    """Requirements, installed from wheels alone: building a package would run its code."""
    npm: Mapping[str, str] = field(default_factory=dict)
    """Packages with their version ranges, installed without their scripts."""
    seconds: int = 300

    def __post_init__(self) -> None:
        if not 0 < self.seconds <= MAX_SECONDS:
            raise ToolError(f"a sandbox's command may take from 1 to {MAX_SECONDS} seconds")

    def bundle(self) -> bytes:
        """The job as a Python program in a zip file, the same for every back end."""
        pypi = [text for text in self.pypi if _PYPI.fullmatch(text) and not _ARCHIVE.search(text)]
        npm = {n: v for n, v in self.npm.items() if _NPM_NAME.fullmatch(n)}
        npm = {n: v for n, v in npm.items() if _NPM_RANGE.fullmatch(v) and not _ARCHIVE.search(v)}
        order = {
            "format": 1,
            "command": self.command,
            "folder": self.folder,
            "seconds": self.seconds,
            "install_seconds": INSTALL_SECONDS,
            "pypi": pypi,
            "npm": npm,
            "refused": sorted({*self.pypi, *self.npm} - {*pypi, *npm}),
        }
        entries = {
            "__main__.py": files(__package__).joinpath("inside.py").read_bytes(),
            "order.json": json.dumps(order).encode(),
            **{f"files/{name}": data for name, data in self.files.items()},
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in entries.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # Undated, so a retry is the same.
        return buffer.getvalue()


def registries() -> dict[str, str]:
    """The variables that send pip and npm to the user's mirrors, if there are any."""
    given = environment()
    mirrors = {"PIP_INDEX_URL": given.sandbox_pypi, "npm_config_registry": given.sandbox_npm}
    return {name: url for name, url in mirrors.items() if url}


def read_outcome(answer: bytes, otherwise: str) -> Outcome:
    try:
        return Outcome.model_validate_json(answer)
    except ValueError:
        raise Unavailable(f"the sandbox gave no result: {otherwise}") from None
