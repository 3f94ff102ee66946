"""Starting runs and reading them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from emaos.base.errors import UserError

from ..options import AsJson, NewId, RunId, Stack, Tenant, WorkflowName, client, json_option
from ..text import print_json, printable

app = typer.Typer()

Paths = Annotated[list[Path] | None, typer.Argument(help="Files and folders, as input.files.")]
Files = Annotated[
    list[str] | None,
    typer.Option("--file", metavar="NAME=PATH", help="A file or folder, as input.NAME."),
]
Input = Annotated[str | None, typer.Option("--input", metavar="JSON|@FILE", help="The input.")]
Status = StrEnum("Status", "running waiting complete partial failed cancelled")


def _files(paths: list[Path] | None, named: list[str] | None) -> dict[str, Path | list[Path]]:
    groups = {"files": list(paths)} if paths else {}
    for entry in named or []:
        name, _, path = entry.partition("=")
        if not name or not path:
            raise UserError(
                f"'{entry}' is not NAME=PATH",
                fix=f"try --file NAME={name or 'PATH'}",
                place="--file",
            )
        groups.setdefault(name, []).append(Path(path).expanduser())
    return {name: group[0] if len(group) == 1 else group for name, group in groups.items()}


@app.command()
def run(
    workflow: WorkflowName,
    paths: Paths = None,
    file: Files = None,
    input: Input = None,
    id: NewId = None,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow and wait, with live progress."""
    from ..display import follow

    emaos = client(tenant, stack)
    run_id = emaos.start(workflow, json_option("--input", input), files=_files(paths, file), id=id)
    follow(emaos, run_id, as_json)


@app.command()
def start(
    workflow: WorkflowName,
    paths: Paths = None,
    file: Files = None,
    input: Input = None,
    id: NewId = None,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Start a workflow, and print the run's id."""
    emaos = client(tenant, stack)
    run_id = emaos.start(workflow, json_option("--input", input), files=_files(paths, file), id=id)
    if as_json:
        print_json(emaos.show(run_id).model_dump(mode="json"))
    else:
        print(run_id)


@app.command()
def show(
    run_id: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait, as `run` does.")] = False,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """Show a run: its steps, spend and result."""
    from .. import display

    emaos = client(tenant, stack)
    if follow:
        display.follow(emaos, run_id, as_json)
    display.report(emaos, emaos.show(run_id), as_json)


@app.command("list")
def list_runs(
    status: Annotated[Status | None, typer.Option(case_sensitive=False)] = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    tenant: Tenant = None,
    stack: Stack = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from .. import display

    runs = client(tenant, stack).list(status=status, limit=limit)
    if as_json:
        print_json([run.model_dump(mode="json") for run in runs])
    elif runs:
        display.list_runs(runs)
    else:
        display.note("No runs. `emaos run WORKFLOW` starts one.")


@app.command()
def events(
    run_id: RunId, tenant: Tenant = None, stack: Stack = None, as_json: AsJson = False
) -> None:
    """List what happened in a run."""
    shown = (
        "status",
        "attempt",
        "model",
        "tool",
        "usd",
        "score",
        "by",
        "code",
        "feedback",
        "reason",
    )
    for event in client(tenant, stack).events(run_id):
        if as_json:
            print_json(event, one_line=True)
        else:
            details = " ".join(
                " ".join(f"{k}={event[k]}".split())[:100] for k in shown if k in event
            )
            print(
                printable(
                    f"{event['time'][:23]}Z  {event['type']:<15} "
                    f"{event['step_id'] or '-'}  {details}"
                )
            )


@app.command()
def download(
    run_id: RunId,
    folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path(),
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Save the files in a run's result. Nothing is overwritten."""
    from emaos.documents.files import files_in

    emaos = client(tenant, stack)
    files = list(files_in(emaos.show(run_id).output))
    if not files:
        raise UserError(f"the result of run '{run_id}' has no files")
    for file in files:
        # A tool chose the name, so it says nothing about the folder.
        path, data = (
            folder / (Path(file.name).name.lstrip(".") or file.sha256),
            emaos.download(file),
        )
        try:
            if path.exists() and path.read_bytes() != data:
                path = path.with_stem(f"{path.stem}-{file.sha256[:8]}")
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as problem:
            raise UserError(
                str(problem.strerror), fix="name another folder", place=str(path)
            ) from problem
        print(printable(str(path)))
