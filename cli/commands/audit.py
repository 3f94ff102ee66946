"""The record of a run, and how long it is kept."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from emaos.base.errors import UserError

from ..options import RunId, Stack, Tenant, Yes, client, confirm
from ..text import print_json, printable

app = typer.Typer()


@app.command()
def export(
    run_id: RunId,
    values: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Also save every value and file that it leads to."),
    ] = None,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Print a run's audit log as JSON Lines."""
    from emaos.audit import references
    from emaos.audit.chain import Tampered

    service = client(tenant, stack).service()
    try:
        lines = service.export(run_id)
        for line in lines:
            print_json(line, one_line=True)
        if folder := values:
            folder.mkdir(parents=True, exist_ok=True)
            references.follow(service.blobs, lines, lambda n, data: (folder / n).write_bytes(data))
    except Tampered as finding:
        typer.echo(f"error: the export is incomplete: {printable(str(finding))}", err=True)
        raise typer.Exit(1) from None


@app.command()
def verify(
    log: Annotated[str, typer.Argument(metavar="ID|FILE", help="A run, or an exported log.")],
    key: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="From `emaos public-key`; needs no stack."),
    ] = None,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Check an audit log. Exits 1 if it was changed."""
    from emaos.audit.chain import Tampered

    try:
        verified = client(tenant, stack).verify(log, public_key=key.read_bytes() if key else None)
    except Tampered as finding:
        print(f"NOT verified: {printable(str(finding))}")
        raise typer.Exit(1) from None
    print(
        f"verified: {verified.entries} entries of run {verified.run_id}, "
        f"{verified.status} when sealed"
    )
    if verified.values is None:
        why = "--key checks the log alone" if key else "the deployment no longer holds the run"
        print(f"stored values and files: not checked, since {why}")
    else:
        print(f"stored values and files: {verified.values} intact")
    if verified.absent:
        print(f"named as files, but not stored when the log was sealed: {verified.absent}")


@app.command()
def public_key(stack: Stack = None) -> None:
    """Print the key that checks this deployment's audit logs."""
    from emaos.audit import log

    sys.stdout.buffer.write(log.public_key(client(None, stack).service().deployment))


@app.command()
def prune(
    days: Annotated[float | None, typer.Option(min=0, help="[default: retention_days]")] = None,
    yes: Yes = False,
    stack: Stack = None,
) -> None:
    """Delete every tenant's runs that finished over this many days ago."""
    from emaos.service import housekeeping

    emaos = client(None, stack)
    days = emaos.project.settings.retention_days if days is None else days
    if days is None:
        raise UserError(
            "no retention period is set", fix="give --days, or set retention_days in emaos.yaml"
        )
    confirm(f"Delete all runs that finished over {days:g} days ago?", yes)
    print(f"deleted {housekeeping.prune(emaos.service().deployment, days)} runs")


@app.command()
def erase(
    tenant: Annotated[str, typer.Option(help="Whose data to delete.")],
    yes: Yes = False,
    stack: Stack = None,
) -> None:
    """Delete everything that is stored for a tenant."""
    from emaos.service import housekeeping

    def tell(run_id: str) -> None:
        typer.echo(f"waiting for the work that run {run_id} has in flight", err=True)

    emaos = client(tenant, stack)
    confirm(f"Delete every run, file, log and memory of tenant '{tenant}'?", yes)
    housekeeping.erase(emaos.service().deployment, emaos.tenant, tell)
    print(f"erased tenant {tenant}")
