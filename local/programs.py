"""Installs what the local stack runs on, so that Python is the only prerequisite."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from emaos.base.environment import Environment
from emaos.base.errors import UserError
from emaos_infra import conda
from emaos_infra.bundling import requirements, uv
from emaos_infra.cache import cache_root, cached, digest

from .progress import working

NODE_VERSIONS = ("v22.", "v24.", "v26.")  # those that the CDK supports


def node_bin() -> Path:
    """A folder that holds `node` and `npm`."""
    node = shutil.which("node")
    if node and Path(node).with_name("npm").exists():
        version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
        if version.startswith(NODE_VERSIONS):
            return Path(node).parent
    return conda.programs("Node", "nodejs 22.*", working)


def bubblewrap() -> dict[str, str]:
    """The variable that names it. Without it, tools are told that there is no sandbox."""
    if program := shutil.which("bwrap"):
        return Environment(bubblewrap=program).variables()
    if sys.platform == "linux":
        with suppress(UserError):
            folder = conda.programs("bubblewrap", "bubblewrap >=0.8", working)
            return Environment(bubblewrap=str(folder / "bwrap")).variables()
    return {}


def ollama() -> Path:
    return conda.programs("Ollama", "ollama 0.24.* cpu*", working) / "ollama"


def runtime() -> Path:
    """Lambda's version of Python, with the emulator and the packages of every layer."""
    lists = [*requirements("base"), *requirements("models"), *requirements("tools")]
    lists += requirements("local")

    def install(folder: Path) -> None:
        with working("Installing the emulator and the functions' packages"):
            uv("venv", "--no-project", "--python", python, folder)
            uv(
                *("pip", "install", "--python", folder, "--compile-bytecode"),
                *(f"--requirements={file}" for file in lists),
                *("--overrides", lists[0]),  # ministack pins a botocore other than the layer's
            )

    python = conda.lambda_python(working)
    name = digest(str(python), *(file.read_text() for file in lists))
    return cached(cache_root() / "runtimes" / name, install) / "bin" / "python"
