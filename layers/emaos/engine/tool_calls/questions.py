"""What a person is asked about a call: whether it may be made, and whether it was."""

from typing import Literal

from emaos.base.errors import Interrupted
from emaos.engine.job import StepJob
from emaos.engine.tool_calls import settlement
from emaos.store.blobs import Blobs
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRecord
from emaos.store.records import AnswerRecord, QuestionRecord

_IN_DOUBT = "Did this call happen? Its outcome is unknown ({error}). Approve if it did."
_WITHOUT_RESULT = "This call has happened, but {error}. Approve, with its result as the value."
_FOR_THE_AUTHOR = (
    "For the tool's author: raise emaos.ToolError where it is certain that nothing happened, or "
    "write @tool(read_only=True) if it changes nothing, and nobody is asked."
)
_FOR_A_SERVER = (
    "For the workflow's author: in emaos.yaml, list the server's tool under read_only if it "
    "changes nothing, or under trust_errors if its errors, like a ToolError, mean that nothing "
    "happened."
)


def ask_for_approval(job: StepJob, record: CallRecord) -> None:
    """An answer is bound to the call, its arguments and the tool's code, and is used once."""
    request, key = record.request, f"call:{record.request.id}:{record.version}"
    ask = "Allow this call?"
    if job.definition.catalog.tools[request.name].code not in (None, request.approved_code):
        key += f":{request.approved_code}"
        ask = f"The tool has changed since the run began. {ask}"
    answer = job.answer_to(_question(job, record, key, "tool_call", ask))
    if not answer.approved:
        raise Interrupted("declined", f"{answer.by} declined {request.name}: {answer.comment}")


def ask_what_happened(job: StepJob, record: CallRecord) -> None:
    key = f"outcome:{record.request.id}:{record.version}"
    ask = (_WITHOUT_RESULT if record.has_returned else _IN_DOUBT).format(error=record.error)
    spec = job.definition.catalog.tools.get(record.request.name)
    advice = _FOR_A_SERVER if spec and spec.source == "server" else _FOR_THE_AUTHOR
    answer = job.answer_to(_question(job, record, key, "outcome_unknown", ask, advice))
    if record.has_returned and not answer.approved:
        cause = f"{record.request.name} has acted, and {answer.by} gave no result for it"
        raise Interrupted("outcome_unknown", f"{cause}; `resume` asks again")
    record.resumes = job.run.resumes
    note_answer(job.blobs, record, answer)
    calls = CallStore(job.store)
    job.save_calls([record], also=[calls.open(record), *calls.index(record)])
    settlement.settle(job.store, job.run, [record.request.id])


def note_answer(blobs: Blobs, record: CallRecord, answer: AnswerRecord) -> None:
    given_before = record.result if record.confirmed_by else None
    record.confirmed_by, record.may_have_acted = answer.by, False
    if answer.approved:
        record.state, record.error = "done", None
        word = f"{answer.by} confirmed that this call happened"
        record.result = answer.value or given_before or blobs.save(word)
    else:
        word = f"{answer.by} says that the call did not happen; `resume` makes it again"
        record.fail(blobs, word)
        record.code, record.resume_with = "outcome_unknown", None


def _question(
    job: StepJob,
    record: CallRecord,
    key: str,
    kind: Literal["tool_call", "outcome_unknown"],
    ask: str,
    advice: str = "",
) -> QuestionRecord:
    name, given = record.request.name, record.request.loaded(job.blobs)
    prompt = job.blobs.save(f"{ask} {record.request.spelt(job.blobs, 2000)}\n{advice}".rstrip())
    details = job.blobs.save({"tool": name, "arguments": given})
    return QuestionRecord(key=key, kind=kind, prompt=prompt, details=details)
