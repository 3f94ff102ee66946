"""The review of a result's documents: each beside its fields and flags."""

from starlette.datastructures import FormData, QueryParams
from starlette.responses import Response

from emaos.base.errors import NotFound
from emaos.documents import Unreadable
from emaos.service import corrections
from emaos.service.corrections import Decision, Item, Review

from . import forms, sheets
from .site import Site, action, page


def _in_order(review: Review) -> list[Item]:
    return sorted(review.items, key=lambda item: not item.flags)


def _open(review: Review, decisions: dict[str, Decision]) -> list[Item]:
    return [item for item in review.items if item.flags and item.key not in decisions]


def show(site: Site, query: QueryParams, run_id: str) -> Response:
    service = site.service()
    review = corrections.review_of(service, run_id)
    decisions = corrections.decisions(service, service.events(run_id))
    items, left = _in_order(review), _open(review, decisions)
    item = review.item(query["item"]) if "item" in query else (left or items)[0]
    decision = decisions.get(item.key)
    try:
        pages = sheets.of(
            item.document.name, service.blobs.read(item.document.sha256), item.evidence
        )
        unreadable = None
    except Unreadable as error:
        pages, unreadable = [], error.reason
    return site.page(
        "review",
        run=service.store(run_id).run(),
        items=items,
        item=item,
        left=left,
        decisions=decisions,
        decision=decision,
        fields=forms.fields_of(review.fields_schema, decision.fields if decision else item.fields),
        sheets=pages,
        marked={name for sheet in pages for name in sheet.marked},
        unreadable=unreadable,
    )


def decide(site: Site, form: FormData, run_id: str) -> dict[str, str]:
    service, key = site.service(), forms.text_of(form, "item")
    review = corrections.review_of(service, run_id)
    item, decisions = review.item(key), corrections.decisions(service, service.events(run_id))
    shown = decisions[key].fields if key in decisions else item.fields
    values = {f.name: f.read(form) for f in forms.fields_of(review.fields_schema, shown)}
    corrections.decide(service, run_id, key, values, forms.text_of(form, "comment"))
    following = next((other for other in _open(review, decisions) if other.key != key), item)
    done = "Accepted" if values == item.fields else "Corrected"
    return {
        "go": site.url("runs", run_id, "review", item=following.key),
        "notice": f"{done} {item.document.name}.",
    }


def picture(site: Site, query: QueryParams, sha256: str, number: int) -> Response:
    try:
        data = sheets.picture(site.service().blobs.read(sha256), number)
    except Unreadable as error:
        raise NotFound(error.reason) from error
    return Response(data, media_type="image/jpeg")


ROUTES = [
    page("/runs/{run_id}/review", show),
    action("/runs/{run_id}/review", decide),
    page("/files/{sha256}/pages/{number:int}", picture),
]
