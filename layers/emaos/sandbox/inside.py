"""The program inside every sandbox. It has the standard library alone.

python job.zip install FOLDER    fetches the packages, and runs none of their code or the job's
python job.zip run FOLDER        runs the command, and prints the outcome as JSON
"""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

Result = tuple[int | None, str]
"""The exit status, which is None at the deadline, and the end of the output."""

OUTPUT_BYTES = 4000
LIMITS = {
    resource.RLIMIT_DATA: 4 << 30,
    resource.RLIMIT_FSIZE: 1 << 30,
    resource.RLIMIT_NPROC: 4096,
}


def call(command: list[str], deadline: float, **options: Any) -> Result:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0, **options
        )
        status = None
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(deadline - time.monotonic())
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        log.seek(max(0, log.seek(0, os.SEEK_END) - OUTPUT_BYTES))
        return status, log.read(OUTPUT_BYTES).decode(errors="replace")


def install_wheels(wanted: list[str], packages: Path, deadline: float) -> tuple[Result, list[str]]:
    """Also returns the requirements that have no wheel, which are left out."""
    # Into a folder that is not on pip's own path, so that pip imports nothing that it installs.
    pip = [str(packages / "python/bin/python"), "-m", "pip", "install", "--quiet", "--retries=1"]
    pip += ["--disable-pip-version-check", "--only-binary=:all:", "--no-compile"]
    pip += ["--target", str(packages / "site")]
    lacking: list[str] = []
    while True:
        status, output = call([*pip, *(p for p in wanted if p not in lacking)], deadline)
        name = project_name(output.partition("No matching distribution found for ")[2])
        more = [p for p in wanted if p not in lacking and project_name(p) == name]
        lacking += more
        if not status or not more or len(lacking) == len(wanted):
            break
    [own] = packages.glob("python/lib/python*/site-packages")
    (own / "job.pth").write_text(f"import site; site.addsitedir({str(packages / 'site')!r})")
    return (status, output), lacking


def project_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def install(order: dict[str, Any], packages: Path) -> None:
    deadline, missing = time.monotonic() + order["install_seconds"], order["refused"]
    status: int | None = 0
    output = ""
    venv.create(packages / "python", symlinks=True, with_pip=bool(order["pypi"]))
    if order["pypi"]:
        (status, output), lacking = install_wheels(order["pypi"], packages, deadline)
        missing += lacking
    if order["npm"] and status == 0:
        (packages / "package.json").write_text(json.dumps({"dependencies": order["npm"]}))
        # With no git, since npm runs the build of a package that comes from it.
        npm = "npm install --ignore-scripts --git=false --no-audit --no-fund --no-update-notifier"
        status, output = call(["sh", "-c", npm], deadline, cwd=packages)
    problem = None if status == 0 else f"cannot install the packages: {output or 'out of time'}"
    (packages / "report.json").write_text(json.dumps({"missing": missing, "problem": problem}))


def run(order: dict[str, Any], packages: Path, job: zipfile.ZipFile) -> dict[str, Any]:
    installed = json.loads((packages / "report.json").read_text())
    if installed["problem"]:
        return {"output": installed["problem"], "not_installed": installed["missing"]}
    home = Path(tempfile.mkdtemp())
    for name in (name for name in job.namelist() if name.startswith("files/")):
        Path(job.extract(name, home)).chmod(0o755)
    folder = home / "files" / order["folder"]
    folder.mkdir(parents=True, exist_ok=True)
    if (modules := packages / "node_modules").exists():
        shutil.copytree(modules, folder / "node_modules", symlinks=True, dirs_exist_ok=True)
    for limit, most in LIMITS.items():
        with suppress(ValueError):  # It is lower already.
            resource.setrlimit(limit, (most, most))
    path = f"{packages}/python/bin:{packages}/site/bin:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", "CI": "true"}
    deadline = time.monotonic() + order["seconds"]
    status, output = call(["sh", "-c", order["command"]], deadline, cwd=folder, env=env)
    ending = {"exit_code": status, "timed_out": status is None}
    return {**ending, "output": output, "not_installed": installed["missing"]}


def main(bundle: str, phase: str, packages: str) -> None:
    with zipfile.ZipFile(bundle) as job:
        order = json.loads(job.read("order.json"))
        if phase == "install":
            install(order, Path(packages))
        else:
            print(json.dumps(run(order, Path(packages), job)))


if __name__ == "__main__":
    main(*sys.argv)
