"""Builds the Lambda layers with uv, for Lambda's platform and without Docker."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from uv import find_uv_bin

from emaos.base.errors import UserError

from .cache import Files, cache_root, cached, digest, snapshot
from .conda import PYTHON, lambda_python

if TYPE_CHECKING:
    from emaos.project import Project

Layer = Literal["base", "models", "tools"]

LAMBDA_PLATFORM = "aarch64-manylinux_2_34"  # Amazon Linux 2023 on Graviton
LAMBDA_LIMIT_MB = 250
OWN_CODE_MB = 5  # room for the library, the project and the handler
UNUSED = ("bin/*", ".lock", "numpy/**/tests", "botocore/data/*/*/examples-1.json", "**/*.pyi")
USED = ("bin/ruff",)  # by code-review


def build_layer(
    name: Layer, extra_requirements: Path | None = None, *, platform: str | None = LAMBDA_PLATFORM
) -> Path:
    """A folder with `python/`. `platform=None` builds for this machine."""
    layer = install_packages(name, extra_requirements, platform)
    layers = {layer, install_packages("base", None, platform)}
    size = sum(map(megabytes, layers)) + OWN_CODE_MB
    if size > LAMBDA_LIMIT_MB:
        largest = sorted((layer / "python").iterdir(), key=megabytes, reverse=True)[:3]
        raise UserError(
            f"the {name} function would unpack to {size:.0f} MB, "
            f"and Lambda allows {LAMBDA_LIMIT_MB} MB",
            fix="drop a package, or run it as a service that a tool calls; the largest are "
            + ", ".join(f"{path.name} ({megabytes(path):.0f} MB)" for path in largest),
            place=str(extra_requirements or ""),
        )
    return layer


def build_library() -> Path:
    """A folder with `python/emaos` and `python/emaos_workflows`."""
    return snapshot(_under("python", library_files()), cache_root() / "libraries", then=_compile)


def build_project(project: "Project") -> Path:
    """A folder with `python/emaos_project`, which is never empty: Lambda refuses an empty layer."""
    files = {"python/emaos_project.txt": Path(__file__).with_name("project_layer.txt")}
    files |= _under("python/emaos_project", project.code_files())
    return snapshot(files, cache_root() / "projects")


def library_files() -> Files:
    return package_files("emaos", "emaos_workflows")


def install_packages(name: Layer, extra: Path | None, platform: str | None) -> Path:
    """A layer's packages, less those that the base layer holds, in a folder with `python/`."""
    sources = [*requirements(name), *([extra] if extra else [])]
    [base] = requirements("base")
    target = ["--python-version", PYTHON, *(["--python-platform", platform] if platform else [])]

    def install(folder: Path) -> None:
        provided = [] if name == "base" else base.read_text().split()
        wanted = uv(
            *("pip", "compile", *map(str, sources), f"--constraints={base}", *target),
            *("--no-header", "--no-annotate", "--emit-index-url", "--emit-find-links"),
            *(f"--no-emit-package={pin.partition('==')[0]}" for pin in provided),
            place=extra,
        )
        packages = folder / "python"
        uv(
            *("pip", "install", "--no-deps", "--requirements=-", f"--target={packages}", *target),
            stdin=wanted,
            place=extra,
        )
        unused = {path for pattern in UNUSED for path in packages.glob(pattern)}
        for path in unused - {packages / name for name in USED}:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if name != "tools":  # there the room is better left to the user's packages
            _compile(folder)

    inputs = {str(index): file for index, file in enumerate([Path(__file__), base, *sources])}
    return cached(cache_root() / "layers" / f"{name}-{digest(*target, inputs)}", install)


def requirements(name: Layer | Literal["local"]) -> list[Path]:
    files = [package_folder("emaos_requirements") / f"{name}.txt"]
    if name == "tools":
        files += package_folder("emaos_workflows").glob("requirements.txt")
    return files


def uv(*arguments: str | Path, stdin: str = "", place: Path | None = None) -> str:
    """Runs uv, and returns what it prints. `place` is the user's requirements file, if any."""
    done = subprocess.run(
        [find_uv_bin(), "--quiet", *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        cwd=place.parent if place else None,
        env={"UV_PYTHON_DOWNLOADS": "never", **os.environ},
    )
    if done.returncode:
        raise UserError(
            f"cannot install packages:\n{done.stderr.strip()}",
            fix=f"correct the file; each package must suit Python {PYTHON} and emaos's own pins"
            if place
            else "check the network, and UV_DEFAULT_INDEX if you use a package mirror",
            place=str(place or ""),
        )
    return done.stdout


def package_folder(package: str) -> Path:
    """Where an installed package is, found without importing it."""
    spec = find_spec(package)
    assert spec and spec.origin, f"{package} is installed with emaos"
    return Path(spec.origin).parent


def package_files(*packages: str) -> Files:
    files: dict[str, Path] = {}
    for package in packages:
        root = package_folder(package)
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [
                name for name in subfolders if name[0] != "." and name != "__pycache__"
            ]
            prefix = package + folder.removeprefix(str(root))
            files |= {f"{prefix}/{name}": Path(folder, name) for name in names if name[0] != "."}
    return files


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 2**20


def _compile(layer: Path) -> None:
    """Lambda cannot write bytecode, so without this each cold start would compile every import."""
    python = sys.executable if sys.version.startswith(f"{PYTHON}.") else lambda_python()
    options = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(layer), "-p", "/opt"]
    # A package's odd file that does not compile is merely left as source.
    subprocess.run([python, "-I", "-m", "compileall", *options, layer], capture_output=True)


def _under(folder: str, files: Files) -> dict[str, Path]:
    return {f"{folder}/{name}": file for name, file in files.items()}
