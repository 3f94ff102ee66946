"""The local stack, and the secrets of any stack."""

import sys
from typing import Annotated

import typer

from emaos.base.errors import UserError

from ..options import AsJson, Stack, client
from ..text import print_json

app = typer.Typer()


@app.command()
def up() -> None:
    """Start the local stack, installing what is missing."""
    from emaos.project import Project
    from emaos.service.housekeeping import prune
    from emaos_local import stack

    project = Project()
    project.catalog  # noqa: B018 (a broken tools.py is better reported now)
    deployment = stack.up(project)
    if days := project.settings.retention_days:
        prune(deployment, days)
    status()


@app.command()
def down() -> None:
    """Stop the local stack. Its runs are kept."""
    from emaos_local import stack

    stack.down()
    print("The local stack is down.")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Say whether the local stack is up, and where."""
    from emaos_local import stack

    state = stack.status()
    if as_json:
        print_json(state)
        return
    print(
        "The local stack is up."
        if state["running"]
        else "The local stack is down; `emaos up` starts it."
    )
    for key, value in state.items():
        if key != "running" and value:
            print(f"  {key:<13} {value}")


@app.command()
def secret(
    name: Annotated[str, typer.Argument(help="As tools ask for it: context.secret(NAME).")],
    tenant: Annotated[
        str | None, typer.Option(help="For this tenant alone [default: all].")
    ] = None,
    stack: Stack = None,
) -> None:
    """Store a secret for tools, read from standard input."""
    from emaos.toolhost import secrets

    value = (
        typer.prompt("Value", hide_input=True) if sys.stdin.isatty() else sys.stdin.read().strip()
    )
    if not value:
        raise UserError("the secret is empty", fix=f"printf %s VALUE | emaos secret {name}")
    print(
        f"stored {secrets.write(client(tenant, stack).service().deployment, tenant, name, value)}"
    )
