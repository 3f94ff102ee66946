"""Finding what a project holds."""

import codecs
import contextlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from emaos.base.deployment import Deployment
from emaos.base.encoding import digest, sha256
from emaos.base.errors import NotFound, suggest
from emaos.project.inspection import catalog_of
from emaos.spec.catalog import Catalog
from emaos.spec.compiler import compile_workflow
from emaos.spec.definition import Definition
from emaos.spec.settings import Settings
from emaos.steps import KINDS
from emaos.toolhost.code_files import code_files
from emaos.toolhost.registry import builtin_digest, builtin_folder

_MARKS = ("workflows/*.y*ml", "tools.py", "emaos.yaml")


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
        hashes = {n: sha256(p.read_bytes()) for n, p in code if not n.startswith("workflows/")}
        return digest(hashes)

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

    def compile(self, workflow: str | Path, others: Mapping[str, Path] = {}) -> Definition:
        """Validate a workflow, given by name or as a YAML file. It may also call the `others`."""
        path = self.workflows.get(str(workflow)) or Path(workflow).resolve()
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
            if path.suffix.lower() in (".yaml", ".yml"):
                raise NotFound("no such file", fix="check the path", place=str(workflow))
            fix = suggest(workflow, self.workflows)
            raise NotFound(f"there is no workflow '{workflow}'", fix=fix)
        checks, known = {kind.key: kind.check for kind in KINDS}, {**self.workflows, **others}
        return compile_workflow(path, known, self.catalog, self.settings, checks)

    def drift_from(self, deployment: Deployment) -> tuple[str, str] | None:
        """The cause and the fix, if a run that is compiled here would meet other tools there."""
        own, _, builtin = (deployment.project_digest or "").partition("-")
        if own and self.root and own != self.digest:
            what, fix = f"the tools or settings in {self.root}", "run `cdk deploy` there"
        elif builtin and builtin != self.builtin_digest:
            what, fix = "this emaos's built-in tools", "deploy this version, or install that one"
        else:
            return None
        name = deployment.resources.name
        return f"{what} differ from those deployed as '{name}', which a run will call", fix


def _is_project(root: Path) -> bool:
    # Many folders have a tools/ that is none of ours, so it counts only if it uses emaos.
    uses_emaos = (b"emaos" in path.read_bytes() for path in root.glob("tools/*.py"))
    return any(any(root.glob(mark)) for mark in _MARKS) or any(uses_emaos)


def _declared_name(path: Path) -> str | None:
    # Only that line is parsed: it is quick, and a mistake elsewhere hides no name.
    for line in path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines():
        if line.startswith(b"name:"):
            with contextlib.suppress(YAMLError, ValueError, TypeError):
                return str(YAML(typ="base").load(line)["name"])
    return None
