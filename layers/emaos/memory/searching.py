"""Searching collections, in the memory function."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from emaos.base.deployment import Deployment
from emaos.base.errors import UserError
from emaos.memory import index, learning, metering
from emaos.memory.entries import MAX_LENGTH, Hit, SearchReply, SearchRequest
from emaos.memory.ranking import Query, ranked
from emaos.providers import embedder
from emaos.providers.embedding import Vectors
from emaos.spec.models import Model
from emaos.store.memories import Collection

EMBEDDING_SECONDS = 8
BATCH = 90


@dataclass
class Searcher:
    model: Model
    embed: Callable[[Sequence[str]], Vectors]

    def search(
        self, collection: Collection, query: Query, vectors: Vectors, limit: int
    ) -> list[Hit]:
        """Hits are read from the table, so nothing forgotten is ever among them."""
        scores = ranked(index.current(collection, self.model.id), query, vectors, limit)
        found = collection.get(scores)
        return [Hit(**dict(found[id].entry), score=scores[id]) for id in scores if id in found]

    def embed_missing(self, collection: Collection, size: float = float("inf")) -> int:
        """Embed new entries and those of another model, for some seconds and up to `size` bytes.

        Returns how many are left. Until their turn, those are found by their words.
        """
        left = index.current(collection, self.model.id).unembedded
        deadline = time.time() + EMBEDDING_SECONDS
        while left and time.time() < deadline:
            rows, entries = collection.get(left[:BATCH]), []
            for entry in (rows[id].entry for id in left[:BATCH] if id in rows):
                if (size := size - len(entry.subject[:MAX_LENGTH].encode())) >= 0:
                    entries.append(entry)
            if entries:
                vectors = map(index.packed, self.embed([e.subject[:MAX_LENGTH] for e in entries]))
                collection.set_vectors(self.model.id, list(zip(entries, vectors, strict=True)))
            if size < 0:
                return len(left) - len(entries)
            left = left[BATCH:]
        return len(left)


def serve(deployment: Deployment, request: SearchRequest) -> SearchReply:
    """For a person, outside any run."""
    model = embedder.own()
    embed = partial(metering.embed, deployment, request.tenant, model)
    learning.catch_up(deployment, request.tenant)
    searcher = Searcher(model, embed)
    collection = Collection(deployment, request.tenant, request.run_id)
    try:
        answer = SearchReply(unembedded=searcher.embed_missing(collection))
        if index.current(collection, model.id).ids and request.query:
            query = Query(request.query)
            vectors = embed(query.texts_to_embed())
            answer.hits = searcher.search(collection, query, vectors, request.limit)
    except UserError as error:
        return SearchReply(error=error.cause, fix=error.fix)
    return answer
