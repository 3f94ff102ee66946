"""One thing that is remembered."""

import re
import time
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from emaos.base.encoding import digest
from emaos.base.errors import UserError
from emaos.store.events import iso

Kind = Literal["working", "episodic", "semantic"]

MAX_LENGTH = 2000
MAX_LESSON_LENGTH = 8000
CUE_LENGTH = 800
KEPT = 20
"""How many sources, and how many superseded texts, an entry keeps."""

PLAN = "#plan"
HELD = "#held"
"""A fact in working memory, which becomes lasting once the steps around it are accepted."""


class Source(BaseModel):
    name: str
    date: str = Field(default_factory=lambda: iso(time.time()))


class Superseded(BaseModel):
    text: str
    source: str
    date: str


class Entry(BaseModel):
    id: str
    kind: Kind
    text: str
    outcome: str = ""
    """How an episode ended."""
    sources: list[Source]
    """Everyone who stated this, the latest last."""
    superseded: list[Superseded] = []
    cue: str = Field("", exclude=True)
    """What the entry is also found by: the task that it came from."""
    tags: list[str] = Field([], exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def source(self) -> str:
        return self.sources[-1].name

    @computed_field  # type: ignore[prop-decorator]
    @property
    def date(self) -> str:
        return self.sources[-1].date

    @property
    def subject(self) -> str:
        return f"{self.cue}\n{self.text}".strip()


class Hit(Entry):
    score: float


def entry_id(*parts: object) -> str:
    return digest(*parts)[:14]


def step_tag(workflow: str, step: str, task: str = "") -> str:
    """The tag of a lesson for this step. A fan-out's items all count as one step."""
    return "#" + digest(workflow, re.sub(r"(?<=/)\d+(?=[/:]|$)", "*", step), task)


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
