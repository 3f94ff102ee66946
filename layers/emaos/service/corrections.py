"""A result may ask people to review documents. What they decide goes to the log and to memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from emaos.audit.chain import Line
from emaos.base.encoding import clip, digest, to_json
from emaos.base.errors import Conflict, NotFound, UserError
from emaos.documents.files import File, files_in
from emaos.memory.entries import MAX_LESSON_LENGTH
from emaos.service.answering import COMMENT_LENGTH
from emaos.service.inputs import check_size
from emaos.service.runs import Service
from emaos.spec.schemas import schema_error, violations
from emaos.store.events import AuditRequested, PersonAccepted, PersonCorrected
from emaos.store.paths import ROOT
from emaos.store.records import RunRecord


class Evidence(BaseModel):
    page: int | None = None
    text: str


class Item(BaseModel):
    document: File
    fields: dict[str, Any]
    flags: list[str] = []
    evidence: dict[str, Evidence] = {}
    subject: str | None = None
    """What memory files a correction under, such as the seller."""

    @cached_property
    def key(self) -> str:
        """A decision belongs to these values of this document, and no others."""
        return digest(self.document.sha256, self.document.name, self.fields)


class Review(BaseModel):
    items: list[Item]
    step: str = ROOT
    """The step whose agents are to remember corrections."""
    fields_schema: dict[str, Any] = Field({}, validation_alias="schema")

    def item(self, key: str) -> Item:
        for item in self.items:
            if item.key == key:
                return item
        raise Conflict("the result no longer holds this item", fix="open the review again")


@dataclass
class Decision:
    by: str
    time: str
    comment: str
    fields: dict[str, Any]
    changes: dict[str, dict[str, Any]]


def review_of(service: Service, run_id: str) -> Review:
    run = service.store(run_id).run()
    output = service.blobs.load(run.result.output if run.result else None)
    asked = output.get("review") if isinstance(output, dict) else None
    fix = "give the result a 'review', as docs/viewer.md describes"
    if not (isinstance(asked, dict) and isinstance(asked.get("items"), list) and asked["items"]):
        raise NotFound(f"run '{run_id}' has no result that asks for a review", fix=fix)
    given = {file.sha256: file for file in files_in(service.blobs.load(run.input))}
    items = [_with_document(item, given) for item in asked["items"]]
    try:
        review = Review.model_validate({**asked, "items": items})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = ".".join(map(str, ["review", *error["loc"]]))
        raise NotFound(error["msg"], fix=fix, place=place) from invalid
    if problem := schema_error(review.fields_schema):
        raise NotFound(problem, fix=fix, place="review.schema")
    return review


def _with_document(item: Any, given: dict[str, File]) -> Any:
    """An input is named by its hash, so that it does not count as a file that the run made."""
    if isinstance(item, dict) and isinstance(sha256 := item.get("document"), str):
        file = given.get(sha256)
        named = file and file.model_copy(update={"name": str(item.get("name", file.name))})
        return {**item, "document": named}
    return item


def decisions(service: Service, log: list[Line]) -> dict[str, Decision]:
    """The latest for each item's key."""
    decided = (PersonAccepted.type, PersonCorrected.type)
    latest = {entry["item"]: entry for entry in log if entry["type"] in decided}
    entries = (service.blobs.with_values(entry) for entry in latest.values())
    return {
        e["item"]: Decision(e["by"], e["time"], e["comment"], e["fields"], e["changes"])
        for e in entries
    }


def decide(
    service: Service, run_id: str, key: str, values: dict[str, Any], comment: str = ""
) -> None:
    """Accept an item, with these of its fields replaced. The run's result stays as it is."""
    review = review_of(service, run_id)
    item = review.item(key)
    _check(review, item, values, comment)
    old = item.fields
    changes = {name: {"from": old[name], "to": v} for name, v in values.items() if v != old[name]}
    decided = (PersonCorrected if changes else PersonAccepted)(
        by=service.caller.name,
        comment=comment,
        item=key,
        document=item.document,
        fields=service.blobs.save(item.fields | values),
        changes=service.blobs.save(changes),
    )
    store = service.store(run_id)
    store.save(events=[decided])
    store.announce(AuditRequested())
    if changes:
        _remember(service, store.run(), review, item, changes, comment)


def _remember(
    service: Service,
    run: RunRecord,
    review: Review,
    item: Item,
    changes: dict[str, dict[str, Any]],
    comment: str,
) -> None:
    about = item.document.name + (f" ({item.subject})" if item.subject else "")
    facts = (f"{n} is {to_json(c['to'])}, not {to_json(c['from'])}" for n, c in changes.items())
    text = clip(f"In {about}: {'; '.join(facts)}. {comment}".strip(), MAX_LESSON_LENGTH)
    memory = service.memory
    memory.correct(text, workflow=run.workflow, step=review.step, about=about, run_id=run.id)


def _check(review: Review, item: Item, values: dict[str, Any], comment: str) -> None:
    if len(comment) > COMMENT_LENGTH:
        raise UserError(f"the comment is over {COMMENT_LENGTH:,} characters", fix="shorten it")
    check_size(values, "fields")
    for name in values.keys() - item.fields.keys():
        raise UserError(f"there is no field '{name}'", fix=f"use: {', '.join(item.fields)}")
    for name, value in values.items():
        schema = review.fields_schema.get("properties", {}).get(name, {})
        alone = {**review.fields_schema, "properties": {name: schema}, "required": []}
        if value != item.fields[name] and (problems := violations({name: value}, alone, "")):
            wanted = schema.get("description") if isinstance(schema, dict) else None
            cause = f"{clip(to_json(value), 100)} is not {wanted}" if wanted else problems[0]
            raise UserError(cause.removeprefix(f".{name}: "), place=name)
