"""Logins for the HTTP API."""

from typing import Annotated

import typer

from ..options import Stack, Tenant, client
from ..text import print_json

app = typer.Typer()

Groups = Annotated[
    list[str] | None,
    typer.Option("--group", help="A group that approval steps may name. May be repeated."),
]
Approver = Annotated[bool, typer.Option("--approver", help="May approve and reject steps.")]


@app.command()
def token(
    tenant: Tenant = None,
    user: Annotated[
        str | None, typer.Option(help="Whose token [default: starter, or approver].")
    ] = None,
    groups: Groups = None,
    approver: Approver = False,
    stack: Stack = None,
) -> None:
    """Print a token for the HTTP API. It lasts an hour."""
    from emaos.service.logins import Login

    from ..logins import Logins

    own = client(tenant, stack)
    name = user or ("approver" if approver else "starter")
    print(Logins(own.service().deployment).token(Login(name, own.tenant, groups or (), approver)))


@app.command("add-login")
def add_login(
    name: Annotated[str, typer.Argument(help="The person's user name, or the machine's name.")],
    tenant: Tenant = None,
    groups: Groups = None,
    approver: Approver = False,
    machine: Annotated[
        bool, typer.Option("--machine", help="A client id and secret instead of a password.")
    ] = False,
    stack: Stack = None,
) -> None:
    """Let a person or a machine call the HTTP API, and print its credentials."""
    from emaos.service.logins import Login

    from ..logins import Logins

    own = client(tenant, stack)
    logins = Logins(own.service().deployment)
    login = Login(name, own.tenant, groups or (), approver)
    print_json(logins.add_machine(login) if machine else logins.add_person(login))
