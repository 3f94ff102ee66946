"""One thing that is remembered."""

from pydantic import BaseModel

from emaos.base.encoding import digest
from emaos.base.errors import UserError
from emaos.store.memories import Entry
from emaos.store.paths import as_written

MAX_LENGTH = 2000
MAX_LESSON_LENGTH = 8000
CUE_LENGTH = 800
KEPT = 20
"""How many sources, and how many superseded texts, an entry keeps."""

PLAN = "#plan"
HELD = "#held"
"""A fact in working memory, which becomes lasting once the steps around it are accepted."""


class Hit(Entry):
    score: float


def entry_id(*parts: object) -> str:
    return digest(*parts)[:14]


def step_tag(workflow: str, step: str, task: str = "") -> str:
    """The tag of a lesson for this step. A fan-out's items all count as one step."""
    return "#" + digest(workflow, as_written(step), task)


def as_preference(tag: str) -> str:
    """A tag that puts a lesson first where it is relevant, but does not make it so."""
    return f"{tag}?"


def checked_text(text: str, place: str, length: int = MAX_LENGTH) -> str:
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").lstrip("\ufeff").strip()
    if not any(character.isalnum() for character in text):
        raise UserError("it is empty", fix="give at least one word", place=place)
    if len(text) > length:
        cause = f"it is too long: {len(text):,} characters, and the limit is {length:,}"
        raise UserError(cause, fix="shorten it, or split it", place=place)
    return text


class SearchRequest(BaseModel):
    """To the memory function. Without a query, it only embeds what is new."""

    tenant: str
    query: str | None
    run_id: str | None = None
    limit: int = 5


class SearchReply(BaseModel):
    hits: list[Hit] = []
    unembedded: int = 0
    error: str | None = None
    fix: str = ""
