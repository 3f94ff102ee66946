"""A person's yes or no. The wait is a row, so it costs nothing however long it takes."""

from typing import Any

from emaos.base.encoding import digest
from emaos.base.errors import StepFailure
from emaos.engine import lifecycle
from emaos.engine.job import StepJob
from emaos.engine.ticket import Route
from emaos.spec.checker import Checker
from emaos.spec.expressions import paths_in
from emaos.spec.format import Pattern, Schema, Step
from emaos.spec.schemas import violations
from emaos.steps.kind import Kind, Phase
from emaos.store.records import AnswerRecord, QuestionRecord


class Approval(Pattern):
    runs_agents = False

    prompt: str
    group: str | None = None
    output: Schema | None = None
    """The schema of a value that the person may give with the answer."""

    def templates(self) -> dict[str, Any]:
        return {"prompt": self.prompt}


def check(step: Step, here: Checker) -> None:
    here.at("approval").fixed("group", Approval.of(step).group or "")
    here.at("approval", "output").schema(Approval.of(step).output)


def ask(job: StepJob) -> Route:
    approval, files = Approval.of(job.step), job.brief.files
    schema = None if approval.output is None else job.definition.schema_of(approval.output)
    question = QuestionRecord(
        key=f"approval:{digest(job.brief.text, [file.sha256 for file in files])}",
        kind="approval",
        prompt=job.blobs.save(job.brief.text),
        details=job.blobs.save({"files": [file.model_dump() for file in files]}) if files else None,
        group=approval.group,
        value_schema=schema,
        value_required=schema is not None and _needs_a_value(job, schema),
    )
    answer = consent(job, question)
    if not answer.value and schema and "default" in schema:
        answer = answer.model_copy(update={"value": job.blobs.save(schema["default"])})
    return lifecycle.produce(job, job.produced(_output(job, answer)))


def _needs_a_value(job: StepJob, schema: dict[str, Any]) -> bool:
    """Unless its author has provided for none: in the schema, or wherever it is read."""
    if "default" in schema or not violations(None, schema):
        return False
    templates, value = [job.workflow.result], ("steps", job.step.id, "output", "value")
    steps = list(job.workflow.steps)
    for step in steps:  # It grows as it goes.
        templates += step.templates().values()
        steps += step.inner()
    is_read = any(path[:4] == value for path in paths_in(templates))
    return not is_read or any(p[:4] == value for p in paths_in(templates, without_fallback=True))


def consent(job: StepJob, question: QuestionRecord) -> AnswerRecord:
    answer = job.answer_to(question)
    if not answer.approved:
        job.record.result = job.produced(_output(job, answer))
        raise StepFailure("declined", f"{answer.by} declined: {answer.comment}".rstrip(": "))
    return answer


def _output(job: StepJob, answer: AnswerRecord) -> dict[str, object]:
    return {"by": answer.by, "comment": answer.comment, "value": job.blobs.load(answer.value)}


PHASES = [Phase("Ask, or take the answer", ask, routes={Route.WAIT: ask})]
KIND = Kind("approval", check, PHASES, Approval)
