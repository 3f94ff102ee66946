"""What the steps of a review hand to each other."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel, Field

Severity = Literal["critical", "high", "medium", "low"]
Ecosystem = Literal["PyPI", "npm"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
SERIOUS = ("critical", "high")


class Gap(BaseModel):
    """Something that was not examined."""

    file: str
    reason: str
    is_failure: bool = Field(default=False, description="It should have been: the run is partial")


class Dismissed(BaseModel):
    file: str
    line: int
    title: str
    reason: str


class Finding(BaseModel):
    id: str = ""
    file: str
    line: int
    severity: Severity
    cwe: str | None = None
    title: str
    explanation: str = ""
    evidence: str
    """The file's own text from that line, never a model's copy of it."""
    found_by: list[str]
    rule: str | None = None
    """The analyser's, if one found it."""
    contested: bool = False
    debate: str | None = None
    package: str | None = None
    version: str | None = None
    advisory: str | None = None
    fixed_in: str | None = None

    def dismissed(self, reason: str) -> Dismissed:
        return Dismissed(file=self.file, line=self.line, title=self.title, reason=reason)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line))


class Edit(BaseModel):
    """Whole lines of a file, from `line` on, and what takes their place."""

    file: str
    line: int
    old: str
    new: str


class Patch(BaseModel):
    title: str
    findings: list[str]
    edits: list[Edit]
    ecosystem: Ecosystem | None
    package: str | None = None
    note: str | None = None


class Audit(BaseModel):
    """The dependencies' part of the review."""

    findings: list[Finding] = []
    patches: list[Patch] = []
    gaps: list[Gap] = []
    checked: int = 0


class Analysis(BaseModel):
    """The static analysers' part of the review."""

    findings: list[Finding] = []
    dismissed: list[Dismissed] = []
    gaps: list[Gap] = []


class Span(BaseModel):
    file: str
    first: int
    last: int


class Slice(BaseModel):
    spans: list[Span]
    reviewers: list[str]
    """Those who must read it, whomever else the supervisor asks."""
    characters: int = 0
    flagged: list[str] = []
    """What the analysers found in it."""


class Survey(BaseModel):
    slices: list[Slice]
    gaps: list[Gap]
    files: list[str] = Field([], exclude=True)
    """All the code to review, in a slice or past the limit."""
    analysis: Analysis = Analysis()
    control: str = ""


class Claim(BaseModel):
    """A finding as a reviewer reports it, before code has confirmed it."""

    file: str
    line: int
    quote: str
    title: str
    explanation: str
    severity: Severity
    cwe: int | None = None
    certain: bool = True


class Claims(BaseModel):
    findings: list[Claim]


class Reading(BaseModel):
    """One reviewer's work on one slice. It has no output if the reviewer failed."""

    agent: str
    output: Claims | None


class Case(BaseModel):
    """A finding with the code around it, for a debate or a fix."""

    finding: Finding
    text: str


class Review(BaseModel):
    """The review of the code."""

    findings: list[Finding] = []
    unconfirmed: list[Finding] = []
    dismissed: list[Dismissed] = []
    gaps: list[Gap] = []
    cases: list[Case] = []
    """What the next step is to take up."""
    lines_read: int = 0


class Trial(BaseModel):
    """One run of a folder's tests, with these edits made."""

    folder: str
    ecosystem: Ecosystem | None
    edits: list[Edit] = []


class TrialResult(BaseModel):
    result: Literal["passed", "failed", "untested"]
    output: str = ""
    not_installed: list[str] = []


class Proposals(BaseModel):
    patches: list[Patch] = []
    trials: list[Trial] = []
    places: list[tuple[int, int]] = []
    """For each patch, which trials are the one before it and the one after."""
