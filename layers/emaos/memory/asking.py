"""An agent's side of memory. Its machine takes each question to the memory function."""

from collections.abc import Sequence

from pydantic import BaseModel

from emaos.base.errors import UserError
from emaos.engine.job import StepJob
from emaos.engine.yields import AskMemory
from emaos.memory.entries import MAX_LENGTH, checked_text
from emaos.providers.messages import ToolDefinition
from emaos.spec.schemas import object_of

RECALL, REMEMBER = "recall", "remember"
OPENING = "opening"
QUESTION, ANSWER_TO = "memory-question:", "memory:"
"""Start the journal's keys."""
NOTHING = "Nothing relevant is remembered."

_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_LENGTH}
_FACT = object_of(fact=_TEXT)
_REPLACES = {"type": "string", "maxLength": 64, "description": "Id of a memory it contradicts"}
_FACT["properties"]["replaces"] = _REPLACES
TOOLS = {
    RECALL: ToolDefinition(
        name=RECALL,
        description="Search earlier steps' results, lessons from past runs, and known facts. "
        "Give a question, names or numbers, or a memory's id to read it whole.",
        parameters=object_of(query=_TEXT),
    ),
    REMEMBER: ToolDefinition(
        name=REMEMBER,
        description="Keep one lasting fact for future runs, as a sentence that stands alone.",
        parameters=_FACT,
    ),
}


class RecallQuery(BaseModel):
    query: str


class Recollection(BaseModel):
    """As the agent is shown it. It is journalled, so a replay sees the same."""

    text: str


def opening(job: StepJob) -> str:
    """What memory holds for the step's task."""
    return _answers(job, [OPENING])[0] if job.agent.memory else ""


def recall(job: StepJob, turn: int, queries: Sequence[str]) -> list[str]:
    names = [f"{turn}.{number}" for number in range(len(queries))]
    for name, query in zip(names, queries, strict=True):
        if not job.journal.read(QUESTION + name, RecallQuery):
            job.journal.write(QUESTION + name, job.blobs.save(RecallQuery(query=query)), [])
    return [text or NOTHING for text in _answers(job, names)]


def refusal(fact: str) -> str | None:
    """Why this cannot be remembered. If it can, `learning` finds it in the step's trace."""
    try:
        checked_text(fact, "fact")
    except UserError as error:
        return f"Not made: {error}"
    return None


def _answers(job: StepJob, names: list[str]) -> list[str]:
    answers = {name: job.journal.read(ANSWER_TO + name, Recollection) for name in names}
    if unanswered := [name for name, answer in answers.items() if not answer]:
        raise AskMemory(unanswered)
    return [answer.text for answer in answers.values() if answer]
