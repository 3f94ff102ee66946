"""What one tenant can do with its memory, from the CLI, Python, HTTP or the viewer."""

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from emaos.base.deployment import Deployment
from emaos.base.encoding import clip, to_json
from emaos.base.errors import NotFound, UserError, suggest
from emaos.memory import episodes, facts, learning, merging
from emaos.memory.entries import (
    MAX_LESSON_LENGTH,
    Hit,
    SearchReply,
    SearchRequest,
    as_preference,
    checked_text,
    step_tag,
)
from emaos.store.memories import Collection, Entry, EntryKind, Source
from emaos.store.run_store import RunStore

MOST_AT_ONCE = 50_000
MOST_HITS = 100
NAME_LENGTH = 200


Search = Callable[[Deployment, SearchRequest], SearchReply]


class Memory:
    """Only `search` and `embed` need the embedding model."""

    def __init__(
        self, deployment: Deployment, tenant: str, by: str, search: Search | None = None
    ) -> None:
        """Without a `search` of the caller's own, the memory function is asked."""
        self._search = search
        self._deployment, self._tenant, self._by = deployment, tenant, by
        self.on_progress: Callable[[int], object] = lambda left: None
        """Told how many entries are still to be embedded, when that takes a while."""

    def add(
        self, texts: Sequence[str], *, source: str | None = None, replaces: str | None = None
    ) -> list[Entry]:
        """Keep each text as a fact. If one is refused, none is kept."""
        texts = checked_facts(texts)
        named = "" if source is None else f"{checked_text(source, 'source', NAME_LENGTH)}, by "
        name = named + self._by
        lasting = self._collection()
        entries = [facts.fact(text, Source(name=name)) for text in texts]
        if replaces is None:
            return merging.add(lasting, entries)
        if len(entries) > 1:
            raise UserError("only one fact can replace an entry", fix="add the others apart")
        _require(lasting, [replaces])
        return merging.add(lasting, entries, {entries[0].id: replaces})

    def correct(
        self, text: str, *, workflow: str, step: str, about: str = "", run_id: str | None = None
    ) -> Entry:
        """Keep a person's correction, word for word, for that step and for those inside it.

        With `about`, such as a seller's name, it is recalled only by tasks that bear on that.
        The step "" is the whole workflow.
        """
        text = checked_text(text, "correction", MAX_LESSON_LENGTH)
        place = ", ".join([workflow, *([f"run {run_id}"] if run_id else []), f"step {step}"])
        source = Source(name=f"{self._by}, in {clip(place, 2 * NAME_LENGTH)}")
        tag, cue = step_tag(workflow, step), about.strip() and f"About {about}"
        tags = [as_preference(tag) if cue else tag]
        lesson = episodes.lesson(text, episodes.CORRECTED, source, cue, tags)
        return merging.add(self._collection(), [lesson])[0]

    def list(
        self, *, kind: str | None = None, run_id: str | None = None, after: str | None = None
    ) -> Iterator[Entry]:
        """Lasting entries, or a run's working memory, by id. `after` is the last id seen."""
        if kind not in (None, *get_args(EntryKind)):
            raise UserError(f"there is no kind '{kind}'", fix=suggest(kind, get_args(EntryKind)))
        if kind == "working" and not run_id:
            raise UserError("working memory belongs to one run", fix="name the run")
        entries = self._collection(run_id).entries(after=(after or "")[:NAME_LENGTH])
        return (entry for entry in entries if kind in (None, entry.kind))

    def search(
        self, query: str, *, limit: int = 5, run_id: str | None = None
    ) -> builtins.list[Hit]:
        """The relevant entries, the best first."""
        if not 1 <= limit <= MOST_HITS:
            raise UserError(f"it is {limit}", fix=f"give 1 to {MOST_HITS}", place="limit")
        query = checked_text(query, "query")
        self._check_run(run_id)
        request = SearchRequest(tenant=self._tenant, query=query, run_id=run_id, limit=limit)
        return self._ask(request).hits

    def embed(self) -> None:
        """Embed now what the next searches otherwise would: new entries, and another model's."""
        self._ask(SearchRequest(tenant=self._tenant, query=None))

    def forget(self, ids: Sequence[str], *, run_id: str | None = None) -> int:
        """Returns how many were forgotten. If one is unknown, none is."""
        ids = [*dict.fromkeys([ids] if isinstance(ids, str) else ids)]
        collection = self._collection(run_id)
        _require(collection, ids)
        collection.forget(ids)
        return len(ids)

    def forget_all(self, *, run_id: str | None = None) -> int:
        collection = self._collection(run_id)
        collection.forget(ids := [entry.id for entry in collection.entries()])
        return len(ids)

    def _collection(self, run_id: str | None = None) -> Collection:
        self._check_run(run_id)
        learning.catch_up(self._deployment, self._tenant)
        return Collection(self._deployment, self._tenant, run_id)

    def _check_run(self, run_id: str | None) -> None:
        if run_id is not None:
            RunStore(self._deployment, self._tenant, clip(run_id, NAME_LENGTH)).run()

    def _ask(self, request: SearchRequest) -> SearchReply:
        if self._search:  # Over HTTP, which cannot wait for all that is yet to be embedded.
            return _checked(self._search(self._deployment, request))
        while (answer := _checked(self._invoke(request))).unembedded:
            self.on_progress(answer.unembedded)
        return answer

    def _invoke(self, request: SearchRequest) -> SearchReply:
        reply = self._deployment.client("lambda").invoke(
            FunctionName=function_name(self._deployment.resources.name),
            Payload=to_json({"operation": "search", "request": request.model_dump()}),
        )
        payload = reply["Payload"].read()
        if "FunctionError" in reply:
            cause = f"the memory function failed: {clip(payload.decode(), 500)}"
            raise UserError(cause, fix="see its logs")
        return SearchReply.model_validate_json(payload)


def _checked(answer: SearchReply) -> SearchReply:
    if answer.error:
        fix = answer.fix or "put that right and try again"
        raise UserError(answer.error, fix=f"{fix}; no entry is lost")
    return answer


def function_name(stack: str) -> str:
    return f"{stack}-memory"


def checked_facts(texts: Sequence[str]) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts
    if not 1 <= len(texts) <= MOST_AT_ONCE:
        fix = f"give 1 to {MOST_AT_ONCE:,} at once"
        raise UserError(f"there are {len(texts):,} entries", fix=fix)
    return [checked_text(text, f"entry {number}") for number, text in enumerate(texts, 1)]


def _require(collection: Collection, ids: Sequence[str]) -> None:
    known = collection.get(id for id in ids if len(id.encode()) < 900)
    for id in (id for id in ids if id not in known):
        fix = "`emaos memory list` shows the ids"
        raise NotFound(f"there is no memory '{clip(id, 60)}'", fix=fix)
