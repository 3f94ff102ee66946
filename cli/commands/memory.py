"""A tenant's memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from emaos.base.errors import UserError

from ..options import AsJson, Stack, Tenant, Yes, client, confirm
from ..text import print_json, printable

if TYPE_CHECKING:
    from emaos.service.memory import Memory
    from emaos.store.memories import Entry

app = typer.Typer()
memory = typer.Typer(
    help="Add, list, search and forget what agents remember.", no_args_is_help=True
)
app.add_typer(memory, name="memory")

Run = Annotated[str | None, typer.Option("--run", help="This run's working memory instead.")]


@memory.command()
def add(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One fact an argument.")],
    source: Annotated[str | None, typer.Option(help="Where the facts come from.")] = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="ID", help="Supersede this entry.")
    ] = None,
    as_json: AsJson = False,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Add lasting facts, and print their ids."""
    from emaos.service.memory import checked_facts

    checked_facts(texts)  # Before the stack has to start.
    kept = _with_model(tenant, stack)
    entries = kept.add(texts, source=source, replaces=replaces)
    if as_json:
        _print(entries, as_json)
    else:
        for entry in entries:
            print(entry.id)
            if entry.superseded and len(entry.sources) == 1:
                typer.echo(printable(f"supersedes: {entry.superseded[-1].text}"), err=True)
    kept.embed()


@memory.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    limit: Annotated[int, typer.Option(help="The most entries to show.")] = 5,
    run_id: Run = None,
    as_json: AsJson = False,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Show the relevant entries, the best first."""
    from emaos.memory.entries import checked_text

    text = checked_text(" ".join(query), "query")
    hits = _with_model(tenant, stack).search(text, limit=limit, run_id=run_id)
    _print(hits, as_json)
    if not hits:
        typer.echo("nothing relevant", err=True)


@memory.command("list")
def list_entries(
    kind: Annotated[str | None, typer.Option(help="semantic or episodic.")] = None,
    run_id: Run = None,
    as_json: AsJson = False,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Show every entry, the oldest first."""
    entries = client(tenant, stack).service().memory.list(kind=kind, run_id=run_id)
    _print(sorted(entries, key=lambda entry: entry.date), as_json)


@memory.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every entry of the tenant.")] = False,
    run_id: Run = None,
    yes: Yes = False,
    tenant: Tenant = None,
    stack: Stack = None,
) -> None:
    """Delete entries at once."""
    if bool(ids) == everything:
        raise UserError("say what to forget", fix="give either ids or --all")
    emaos = client(tenant, stack)
    if everything:
        whose = f"run '{run_id}'" if run_id else f"tenant '{emaos.tenant}'"
        confirm(f"Forget all that {whose} remembers?", yes)
    kept = emaos.service().memory
    count = kept.forget(ids, run_id=run_id) if ids else kept.forget_all(run_id=run_id)
    print(f"forgot {count} {'entry' if count == 1 else 'entries'}")


def _with_model(tenant: str | None, stack: str | None) -> Memory:
    kept = client(tenant, stack).memory
    kept.on_progress = lambda left: typer.echo(f"embedding: {left:,} entries to go", err=True)
    return kept


def _print(entries: Iterable[Entry], as_json: bool) -> None:
    if as_json:
        print_json([entry.model_dump(mode="json") for entry in entries])
        return
    for entry in entries:
        about = "; ".join(filter(None, [entry.kind, entry.date[:10], entry.source, entry.outcome]))
        print(printable(f"{entry.id}  {' '.join(entry.text.split())}  ({about})"))
