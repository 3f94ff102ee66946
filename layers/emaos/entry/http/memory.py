"""The routes for a tenant's memory."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Path, Query
from pydantic import BaseModel, Field

from emaos.entry.http import pages
from emaos.entry.http.bodies import NEXT, Body
from emaos.entry.http.problems import documented
from emaos.entry.http.routing import After, Reply, app, reply, service
from emaos.memory.entries import Hit
from emaos.service.memory import MOST_HITS, Memory
from emaos.store.memories import Entry, EntryKind

MOST_FACTS = 100

OfRun = Annotated[str | None, Query(description="This run's working memory instead.")]


class Facts(Body):
    texts: list[str] = Field(min_length=1, max_length=MOST_FACTS, description="One a fact.")
    source: str | None = Field(None, description="Where they come from.")
    replaces: str | None = Field(None, description="The id of the entry that one fact corrects.")


class Entries(BaseModel):
    entries: list[Entry]
    next: str | None = Field(None, description=NEXT)


class Hits(BaseModel):
    hits: list[Hit]


def _memory() -> Memory:
    from emaos.memory.searching import serve  # Slow to import, and only `memory_api` needs it.

    own = service()
    return Memory(own.deployment, own.tenant, own.caller.name, serve)


@app.get("/memory/entries", summary="List entries", responses=documented(200, "A page.", Entries))
def list_memory(
    kind: Annotated[EntryKind | None, Query()] = None,
    run_id: OfRun = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: After = None,
) -> Reply:
    entries = _memory().list(kind=kind, run_id=run_id, after=after)
    listed, has_more = pages.first(entries, limit, lambda entry: len(entry.text))
    return reply(Entries(entries=listed, next=listed[-1].id if has_more else None))


@app.post(
    "/memory/entries", summary="Add facts", responses=documented(201, "Their entries.", Entries)
)
def add_memory(body: Facts) -> Reply:
    added = _memory().add(body.texts, source=body.source, replaces=body.replaces)
    return reply(Entries(entries=added), 201)


@app.get(
    "/memory/search",
    summary="Find the relevant entries",
    responses=documented(200, "The best first.", Hits),
)
def search_memory(
    query: Annotated[str, Query()],
    limit: Annotated[int, Query(ge=1, le=MOST_HITS)] = 5,
    run_id: OfRun = None,
) -> Reply:
    return reply(Hits(hits=_memory().search(query, limit=limit, run_id=run_id)))


@app.delete(
    "/memory/entries/<id>", summary="Forget an entry", responses=documented(204, "It is gone.")
)
def forget_memory(id: Annotated[str, Path()], run_id: OfRun = None) -> Reply:
    _memory().forget([id], run_id=run_id)
    return Reply(204, body="")
