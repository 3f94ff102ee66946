"""Compiles the workflows that the API and the inbox can start."""

from pathlib import Path

from emaos.base.encoding import to_json
from emaos.base.errors import UserError
from emaos.project import Project
from emaos.service.deployed import FILE, Deployed

from .cache import cache_root, cached, digest


def build_workflows(project: Project) -> Path:
    """A layer for AWS, where the models are Bedrock's. A broken workflow stops the deployment."""
    on_bedrock = Project(project.root, project.settings.model_copy(update={"provider": "bedrock"}))
    deployed = _compiled(on_bedrock)
    for name, cause in deployed.broken.items():
        raise UserError(f"workflow '{name}' does not compile: {cause}")
    text = deployed.model_dump_json()
    return cached(cache_root() / "workflows" / digest(text), lambda layer: _write(layer, text))


def local_workflows(project: Project, library: str) -> Path:
    """The folder for the local stack, where a broken workflow stops only itself."""
    try:
        tools = project.catalog.model_dump_json()
    except UserError as broken:
        tools = str(broken)
    name = digest(library, project.code_files(), project.settings.model_dump_json(), tools)

    def build(layer: Path) -> None:
        _write(layer, _compiled(project).model_dump_json())

    return cached(cache_root() / "workflows" / name, build) / "python"


def _compiled(project: Project) -> Deployed:
    settings = project.settings
    deployed = Deployed(
        budget_ceiling=settings.budget_ceiling, inbox_concurrency=settings.inbox_concurrency
    )
    for name in project.workflows:
        try:
            definition = project.compile(name)
        except UserError as error:
            deployed.broken[name] = str(error)
        else:
            deployed.workflows[name] = to_json(
                definition.model_dump(mode="json", exclude_none=True)
            )
    return deployed


def _write(layer: Path, text: str) -> None:
    (layer / "python").mkdir()
    (layer / "python" / FILE).write_text(text, encoding="utf-8")
