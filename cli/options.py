"""The options that commands share, and reading them."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emaos.base.errors import UserError

if TYPE_CHECKING:
    from emaos.client import Client

target: dict[str, str | None] = {}
"""The stack given before the command's name, and the profile and region given anywhere."""


def _remember(option: typer.CallbackParam, value: str | None) -> None:
    if value:
        target[str(option.name)] = value


def _aws_option(name: str, help: str) -> Any:
    return typer.Option(name, help=help, callback=_remember, expose_value=False)


def share_aws_options(group: Any, shared: list[Any] | None = None) -> None:
    """Every command that takes --stack also takes the top level's --profile and --region."""
    shared = shared or [option for option in group.params if option.name in ("profile", "region")]
    for command in getattr(group, "commands", {}).values():
        if any(option.name == "stack" for option in command.params):
            command.params += shared
        share_aws_options(command, shared)


Stack = Annotated[
    str | None,
    typer.Option("--stack", help="A deployment in your AWS account [default: the local stack]."),
]
Profile = Annotated[str | None, _aws_option("--profile", "The AWS profile.")]
Region = Annotated[str | None, _aws_option("--region", "The AWS region.")]
Tenant = Annotated[str | None, typer.Option("--tenant", help="Whose data [default: default].")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
RunId = Annotated[str, typer.Argument(metavar="ID", help="The run's id.")]
NewId = Annotated[str | None, typer.Option("--id", help="An id of your own; a repeat is harmless.")]
WorkflowName = Annotated[str, typer.Argument(help="A workflow's name, or a YAML file.")]


def client(tenant: str | None = None, stack: str | None = None, by: str | None = None) -> Client:
    from emaos.client import Client

    stack, profile, region = (
        stack or target.get("stack"),
        target.get("profile"),
        target.get("region"),
    )
    return Client(tenant=tenant, stack=stack, profile=profile, region=region, by=by)


def json_option(option: str, given: str | None) -> Any:
    """JSON as typed, or from `@FILE`, or from standard input with `@-`."""
    if given is None:
        return None
    place = given[1:] if given.startswith("@") else option
    try:
        return json.loads(_read(place) if given.startswith("@") else given)
    except OSError as problem:
        raise UserError(str(problem.strerror), fix="check the path", place=place) from problem
    except RecursionError as problem:
        raise UserError("it nests too deeply", fix="flatten it", place=place) from problem
    except ValueError as problem:
        fix = f"""write it as {option} '{{"name": "value"}}', or {option} @FILE in UTF-8"""
        raise UserError(f"not valid JSON: {problem}", fix=fix, place=place) from problem


def _read(place: str) -> bytes:
    from emaos.service.inputs import MAX_INPUT_BYTES, check_input_size

    with nullcontext(sys.stdin.buffer) if place == "-" else Path(place).open("rb") as file:
        data = file.read(MAX_INPUT_BYTES + 1)
    check_input_size(len(data), place)
    return data


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UserError("this cannot be undone, and there is nobody to ask", fix="add --yes")
    typer.confirm(question, abort=True, err=True)
