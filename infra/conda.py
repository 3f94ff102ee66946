"""Programs from conda-forge, installed in the cache."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from emaos.base.errors import UserError

from .cache import cache_root, cached, digest

PYTHON = "3.13"

Progress = Callable[[str], AbstractContextManager[object]]


def lambda_python(progress: Progress = nullcontext) -> Path:
    return programs(f"Python {PYTHON}", f"python {PYTHON}.* *_cp313", progress) / "python"


def programs(title: str, spec: str, progress: Progress) -> Path:
    """The folder that holds a package's programs."""

    def install(prefix: Path) -> None:
        # In a process of its own, so that rattler's threads never outlive the install.
        command = [sys.executable, "-P", "-m", __name__, spec, str(prefix)]
        with progress(f"Installing {title}"):
            done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise UserError(
                f"cannot install {title} from conda-forge: {cause}",
                fix="check the network and the free disk space, then try again",
            )

    return cached(cache_root() / "programs" / f"{spec.split()[0]}-{digest(spec)}", install) / "bin"


async def _install(spec: str, prefix: str) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = cache_root() / "conda"
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)
