"""The web viewer."""

import sys
from typing import Annotated

import typer

from ..options import Stack, Tenant, client

app = typer.Typer()


@app.command()
def ui(
    run_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A run to open.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the address in your browser.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    by: Annotated[str | None, typer.Option(help="Who acts [default: your user name].")] = None,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Serve the web viewer. The first line of output is its address."""
    import webbrowser

    from emaos.base.threads import in_background
    from emaos.store.names import checked_name

    from ..viewer.server import Viewer

    page = "" if run_id is None else "runs/" + checked_name("run's id", run_id)
    viewer = Viewer(client(tenant, stack, by), port)
    print(viewer.url + page, flush=True)
    print("Whoever has this address can act as you. Ctrl+C stops the viewer.", file=sys.stderr)
    if browser:
        in_background(lambda: webbrowser.open(viewer.url + page))
    viewer.serve()
