"""What requests and responses hold."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from emaos.service import views
from emaos.service.answering import COMMENT_LENGTH
from emaos.service.inputs import MAX_FILE_BYTES, NAME_PATTERN
from emaos.spec.format import MAX_STEPS

Id = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
FileName = Annotated[str, Field(min_length=1, max_length=1024)]
UPLOAD = "$upload"


class Body(BaseModel):
    """An unknown field is refused, so that a typo never changes what a request means."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Start(Body):
    workflow: str = Field(description="A deployed workflow's name.", examples=["invoice"])
    input: Any = Field(None, description="May hold, anywhere, the `file` of an upload.")
    id: Id | None = Field(None, description="An id of your own, which makes a repeat harmless.")


class Caps(Body):
    usd: float | None = Field(None, ge=0)
    tokens: int | None = Field(None, ge=0)
    agents: int | None = Field(None, ge=0, le=MAX_STEPS)
    minutes: float | None = Field(None, gt=0)


class Resume(Body):
    budget: Caps = Field(Caps(), description="Replaces these caps, and counts what is spent.")
    budget_usd: float | None = Field(None, ge=0, description="Short for `budget.usd`.")
    budget_tokens: int | None = Field(None, ge=0, description="Short for `budget.tokens`.")

    @property
    def caps(self) -> dict[str, float]:
        short = Caps(usd=self.budget_usd, tokens=self.budget_tokens)
        return short.model_dump(exclude_none=True) | self.budget.model_dump(exclude_none=True)


class Answer(Body):
    step: str = Field(
        validation_alias=AliasChoices("step", "step_id"),
        description="The waiting step's id. Also spelled `step_id`.",
    )
    approved: bool | None = Field(
        None,
        validation_alias=AliasChoices("approved", "approve"),
        description="Also spelled `approve`. This or `decision` is required.",
    )
    decision: Literal["approve", "reject"] | None = None
    comment: str = Field("", max_length=COMMENT_LENGTH)
    value: Any = Field(None, description="A correction, if the step has an `output` schema.")
    question: str | None = Field(
        None, description="The `key` of the question that you read. If it has changed, 409."
    )

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if len(self._verdicts) != 1:
            raise ValueError("give one verdict, as 'approved': true or false")
        return self

    @property
    def _verdicts(self) -> set[bool]:
        decided = self.decision == "approve" if self.decision else None
        return {verdict for verdict in (self.approved, decided) if verdict is not None}

    @property
    def is_yes(self) -> bool:
        return False not in self._verdicts


class NewUpload(Body):
    name: FileName = Field(
        "upload",
        validation_alias=AliasChoices("name", "filename", "file_name"),
        description="Also spelled `filename` or `file_name`.",
    )
    size: int | None = Field(
        None, ge=0, le=MAX_FILE_BYTES, description="If given, the URL takes no other size."
    )
    content_type: str | None = Field(None, description="Unused: a file's content gives its type.")


class UploadedFile(BaseModel):
    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)

    id: str = Field(validation_alias=UPLOAD, serialization_alias=UPLOAD, pattern="^[0-9a-f]{32}$")
    name: FileName


class Upload(BaseModel):
    url: str = Field(description="PUT the bytes here, with no Authorization header.")
    method: Literal["PUT"] = "PUT"
    expires_in: int
    file: UploadedFile = Field(description="Stands for the file in a run's input.")


_LINK = "Where the output is, for 15 minutes, if it is too large to be in `output`."
NEXT = "Pass it as `after` for the next page. Null on the last."


class StepOrLink(views.StepView):
    output_url: str | None = Field(None, description=_LINK)


class RunPage(views.Run):
    output_url: str | None = Field(None, description=_LINK)
    steps: list[StepOrLink]  # type: ignore[assignment]
    next: str | None = Field(description=NEXT)


class Runs(BaseModel):
    runs: list[views.RunSummary]
    next: str | None = Field(description=NEXT)


class Events(BaseModel):
    events: list[dict[str, Any]]
    next: str | None = Field(description=NEXT)


class Problem(BaseModel):
    message: str
    fix: str = ""
    place: str = ""
