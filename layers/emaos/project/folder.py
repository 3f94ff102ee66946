"""Finding what a project holds."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from emaos.base.encoding import digest, sha256
from emaos.base.errors import NotFound, suggest
from emaos.project.inspection import catalog_of
from emaos.spec.catalog import Catalog
from emaos.spec.compiler import compile_workflow
from emaos.spec.definition import Definition
from emaos.spec.settings import Settings
from emaos.toolhost.registry import builtin_digest, builtin_folder

_MARKS = ("workflows/*.y*ml", "tools.py", "emaos.yaml")
_CODE = ("tools.py", "tools/**/*", "emaos.yaml", "requirements.txt", "workflows/*.y*ml")
_IMPORT = re.compile(rb"^\s*(?:from +(\w+)|import +(.+))", re.MULTILINE)
_NAME_LINE = re.compile(r"""^\ufeff?name:\s*["']?([\w-]+)""", re.MULTILINE)


class Project:
    """With no project's files in the folder, it has the built-in workflows alone."""

    def __init__(self, folder: Path | str | None = ".", settings: Settings | None = None) -> None:
        root = Path(folder).resolve() if folder else None
        self.root = root if root and _is_project(root) else None
        self.settings = settings or Settings.load(self.root and self.root / "emaos.yaml")

    def code_files(self) -> dict[str, Path]:
        return code_files(self.root)

    @property
    def requirements(self) -> Path | None:
        return self.code_files().get("requirements.txt")

    @cached_property
    def digest(self) -> str:
        """Changes with the tools and settings. Workflows are data, and need no deployment."""
        code = self.code_files().items()
        return digest(
            {n: sha256(p.read_bytes()) for n, p in code if not n.startswith("workflows/")}
        )

    @cached_property
    def workflows(self) -> dict[str, Path]:
        """Each workflow's file, under its file's name and under its own."""
        own = [path for name, path in self.code_files().items() if name.startswith("workflows/")]
        paths = [*sorted(builtin_folder().glob("*/*.yaml")), *own]
        by_name = {name: path for path in paths if (name := _declared_name(path))}
        return {path.stem: path for path in paths} | by_name

    @property
    def builtin_digest(self) -> str:
        return builtin_digest()

    @cached_property
    def catalog(self) -> Catalog:
        # A remote server's tools can change while no file does.
        remote = any(declared.mcp for declared in self.settings.tools.values())
        key = None if remote else digest(self.digest, self.builtin_digest)
        return catalog_of(self.root, self.requirements, key)

    def compile(self, workflow: str | Path) -> Definition:
        """Validate a workflow, given by name or as a YAML file."""
        path = self.workflows.get(str(workflow)) or Path(workflow).resolve()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
            if path.suffix.lower() in (".yaml", ".yml"):
                raise NotFound("no such file", fix="check the path", place=str(workflow))
            fix = suggest(workflow, self.workflows)
            raise NotFound(f"there is no workflow '{workflow}'", fix=fix)
        return compile_workflow(path, self.workflows, self.catalog, self.settings)


def code_files(root: Path | None) -> dict[str, Path]:
    """What is deployed, by its path inside the project."""
    if not root:
        return {}
    found = _files(path for pattern in _CODE for path in root.glob(pattern))
    for path in found:  # It grows as it goes, by the project's own modules that are imported.
        lines = _IMPORT.findall(path.read_bytes()) if path.suffix == ".py" else []
        names = [name for line in lines for name in re.findall(rb"(?:^|,)\s*(\w+)", b"".join(line))]
        patterns = (f"{name.decode()}{end}" for name in names for end in (".py", "/**/*.py"))
        found += [
            new for new in _files(p for g in patterns for p in root.glob(g)) if new not in found
        ]
    return {path.relative_to(root).as_posix(): path for path in found}


def _is_project(root: Path) -> bool:
    # Many folders have a tools/ that is none of ours, so it counts only if it uses emaos.
    uses_emaos = (b"emaos" in path.read_bytes() for path in root.glob("tools/*.py"))
    return any(any(root.glob(mark)) for mark in _MARKS) or any(uses_emaos)


def _files(paths: Iterable[Path]) -> list[Path]:
    return sorted(p for p in paths if p.is_file() and "__pycache__" not in p.parts)


def _declared_name(path: Path) -> str | None:
    # Not parsed, so that a mistake in one file does not stop the others from running.
    match = _NAME_LINE.search(path.read_text("utf-8", errors="replace"))
    return match[1] if match else None
