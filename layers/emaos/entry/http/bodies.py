"""What requests and responses hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from emaos.service import views
from emaos.service.answering import COMMENT_LENGTH
from emaos.service.inputs import MAX_FILE_BYTES
from emaos.spec.format import MAX_STEPS
from emaos.store.names import ID_PATTERN

Id = Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]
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


class Answer(Body):
    step: str = Field(description="The waiting step's id.")
    approved: bool
    comment: str = Field("", max_length=COMMENT_LENGTH)
    value: Any = Field(None, description="A correction, if the step has an `output` schema.")
    question: str | None = Field(
        None, description="The `key` of the question that you read. If it has changed, 409."
    )


class NewUpload(Body):
    name: FileName = "upload"
    size: int | None = Field(
        None, ge=0, le=MAX_FILE_BYTES, description="If given, the URL takes no other size."
    )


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
