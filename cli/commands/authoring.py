"""Writing workflows. None of these needs the stack."""

from pathlib import Path
from typing import Annotated

import typer

from emaos.base.errors import UserError

from ..options import WorkflowName
from ..text import print_json

app = typer.Typer()

STARTER = Path(__file__).parents[1] / "starter"


@app.command()
def init(folder: Annotated[Path, typer.Argument(file_okay=False)] = Path()) -> None:
    """Make a small working project."""
    sources = (path for path in STARTER.rglob("*") if path.is_file() and path.suffix != ".pyc")
    copies = {folder / source.relative_to(STARTER): source for source in sorted(sources)}
    if taken := [str(path) for path in copies if path.exists()]:
        raise UserError(f"{', '.join(taken)} would be overwritten", fix="name an empty folder")
    for path, source in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.read_bytes())
        print(f"created {path}")
    print("\nNext: " + ("" if folder == Path() else f"cd {folder} && ") + "emaos run hello")


@app.command()
def validate(workflow: WorkflowName) -> None:
    """Check a workflow against the project's tools and models."""
    from emaos.project import Project

    definition = Project().compile(workflow)
    print(f"{definition.root} is valid")


@app.command()
def graph(workflow: WorkflowName) -> None:
    """Print a workflow as a Mermaid diagram."""
    from emaos.project import Project

    from ..mermaid import diagram

    print(diagram(Project().compile(workflow)))


@app.command()
def schema() -> None:
    """Print the JSON Schema of workflow files, for an editor."""
    import emaos.steps  # noqa: F401 (it adds the patterns to the format)
    from emaos.spec.format import Workflow

    described = Workflow.model_json_schema()
    described["required"].remove("name")  # It defaults to the file's.
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **described})
