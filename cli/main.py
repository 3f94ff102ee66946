"""The `emaos` command. Each command imports what it needs, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from emaos.base.errors import UserError

from .commands import audit, authoring, control, doctor, eval, memory, runs, stack, token, ui
from .options import Profile, Region, Stack, share_aws_options, target
from .text import printable

app = typer.Typer(
    help="Multi-agent workflows that a team can trust in production.\n\n"
    "Exit status: 0 complete, 1 failed or cancelled, 2 wrong call, workflow or input, "
    "3 partial, 4 waiting for a person.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (runs, ui, control, audit, memory, authoring, eval, stack, doctor, token):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"emaos {version('emaos')}")
        raise typer.Exit


@app.callback()
def options(
    stack: Stack = None,
    profile: Profile = None,
    region: Region = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version)] = False,
) -> None:
    target["stack"] = stack


def main() -> None:
    command = typer.main.get_command(app)
    share_aws_options(command)
    try:
        command()
    except UserError as error:
        _stop(error, 2)
    except BrokenPipeError:
        sys.exit(1)
    except Exception as error:
        from botocore.exceptions import BotoCoreError, ClientError

        if not isinstance(error, BotoCoreError | ClientError):
            raise
        fix = "check `emaos status` for the local stack, or your AWS credentials for a deployment"
        _stop(UserError(str(error), fix=fix), 1)


def _stop(error: UserError, status: int) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
    sys.exit(status)
