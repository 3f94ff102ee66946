"""Runs, steps and events, a page at a time."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from emaos.base.encoding import to_json
from emaos.base.threads import in_parallel
from emaos.entry.http import links
from emaos.entry.http.bodies import Events, RunPage, Runs, StepOrLink
from emaos.service import Service, views
from emaos.service.paging import Pager
from emaos.service.views import id_of
from emaos.store.blobs import Ref
from emaos.store.records import RunRecord
from emaos.store.run_store import ENTRY

T = TypeVar("T")

STEPS = 200
OUTPUT_BYTES = 256_000
PAGE_BYTES = 1_000_000
RUNS_SEARCHED = 1000
"""A rare status must not make one request read every run."""


def run(service: Service, run_id: str, limit: int = STEPS, after: str | None = None) -> RunPage:
    store = service.store(run_id)
    record = store.run()
    steps = Pager(store, record, read_ahead=limit + 2).steps(after)
    listed, has_more = first(steps, limit, lambda step: _inline_bytes(views.output_of(step)))
    view = views.assemble(store, record, listed, _is_inline)

    def link(ref: Ref | None) -> str | None:
        return links.to_get(service, str(ref.sha256)) if ref and not _is_inline(ref) else None

    linked = [
        StepOrLink(**dict(step), output_url=link(views.output_of(entry)))
        for step, entry in zip(view.steps, listed, strict=True)
    ]
    return RunPage(
        **{**dict(view), "steps": linked},
        output_url=link(record.result.output if record.result else None),
        next=id_of(listed[-1]) if has_more else None,
    )


def runs(service: Service, status: str | None, limit: int, after: str | None) -> Runs:
    found: list[RunRecord] = []
    last = more_after = None
    for searched, record in enumerate(service.records(after)):
        if len(found) == limit or searched == RUNS_SEARCHED:
            more_after = last
            break
        if status in (None, record.status):
            found.append(record)
        last = record.id
    summaries = in_parallel(lambda record: views.summary(service.store(record.id), record), found)
    return Runs(runs=summaries, next=more_after)


def events(service: Service, run_id: str, limit: int, after: str | None) -> Events:
    store = service.store(run_id)
    store.run()
    last = ENTRY + after.replace("-", "#") if after else ""
    entries = store.entries(after=last, Limit=limit + 1)
    listed, has_more = first(entries, limit, lambda keyed: len(to_json(keyed[1])))
    following = listed[-1][0].removeprefix(ENTRY).replace("#", "-") if has_more else None
    return Events(events=[entry for _, entry in listed], next=following)


def first(entries: Iterable[T], limit: int, size: Callable[[T], int]) -> tuple[list[T], bool]:
    """The first entries that fit, and whether there are more."""
    page: list[T] = []
    total = 0
    for entry in islice(entries, limit + 1):
        total += size(entry)
        if len(page) == limit or (page and total > PAGE_BYTES):
            return page, True
        page.append(entry)
    return page, False


def _is_inline(ref: Ref) -> bool:
    return (ref.size or 0) <= OUTPUT_BYTES


def _inline_bytes(ref: Ref | None) -> int:
    return (ref.size or len(ref.text or "")) if ref and _is_inline(ref) else 0
