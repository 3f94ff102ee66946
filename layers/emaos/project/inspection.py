"""Learning what a project's code offers, in another process so that none of it is imported here."""

import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from emaos.base.encoding import digest
from emaos.base.errors import UserError
from emaos.spec.catalog import Catalog
from emaos.toolhost import registry

TIME_LIMIT = 120


def catalog_of(root: Path | None, requirements: Path | None, cache_key: str | None) -> Catalog:
    from platformdirs import user_cache_path

    cache = user_cache_path("emaos") / "catalogs"
    sources = [*Path(registry.__file__).parent.rglob("*.py"), Path(inspect.getfile(Catalog))]
    describers = [path.stat().st_mtime for path in sources]
    saved = cache / f"{digest(cache_key, describers)}.json"
    if cache_key and saved.exists():
        return Catalog.model_validate_json(saved.read_bytes())
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        report = Path(scratch, "report.json")
        libraries = [_installed(requirements, cache)] if requirements else []
        _describe(root, report, libraries)
        catalog = Catalog.model_validate_json(report.read_bytes())
        if cache_key:
            report.replace(saved)
    return catalog


def _describe(root: Path | None, report: Path, libraries: list[Path]) -> None:
    command = [sys.executable, "-P", "-m", registry.__name__, str(root or ""), str(report)]
    paths = [*map(str, libraries), *filter(None, [os.environ.get("PYTHONPATH")])]
    try:
        done = subprocess.run(
            command,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
        )
    except subprocess.TimeoutExpired as problem:
        cause = f"importing the project's tools took over {TIME_LIMIT} s"
        raise UserError(cause, fix="move slow work inside the functions") from problem
    if done.returncode and report.exists():
        raise UserError(**json.loads(report.read_bytes()))
    if done.returncode:
        cause = f"importing the project's tools ended the process: {done.stderr[-500:]}"
        raise UserError(cause, fix="make tools.py safe to import")


def _installed(requirements: Path, cache: Path) -> Path:
    from filelock import FileLock
    from uv import find_uv_bin

    target = cache / digest(requirements.read_bytes().hex(), sys.version)
    with FileLock(target.with_suffix(".lock")):
        if not (target / ".complete").exists():
            install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable]
            install += ["--target", str(target), "-r", str(requirements)]
            done = subprocess.run(install, cwd=requirements.parent, capture_output=True, text=True)
            if done.returncode:
                fix = "correct the package's name or version"
                raise UserError(done.stderr.strip(), fix=fix, place="requirements.txt")
            target.mkdir(exist_ok=True)
            (target / ".complete").touch()
    return target
