"""What a resume or a retry keeps of a step, and what it does again."""

import pytest

from emaos.engine.admission import is_settled, renewed
from emaos.engine.assignment import Assignment
from emaos.spec.format import Step
from emaos.steps import KINDS  # noqa: F401 (it adds the patterns to the format)
from emaos.store.blobs import Ref
from emaos.store.records import AnswerRecord, Failure, Feedback, Result, Speculation

AGENT, GRAPH = Step(agent="a", task="Go."), Step(steps=[{"tool": "t"}])


def record(step, old=None, given="first"):
    assignment = Assignment(workflow="w", input=Ref(text="{}"), step=step)
    return renewed(old, "s", assignment, Ref(text=given))


def ended(step, status, interrupted=False, **changes):
    error = Failure(code="tool_error", message="", step="s", interrupted=interrupted)
    result = Result(
        source="s", run_id="r", status=status, error=error if status == "failed" else None
    )
    return record(step).model_copy(update={"status": status, "result": result, **changes})


@pytest.mark.parametrize(
    ("old", "is_kept"),
    [
        (ended(AGENT, "complete"), True),
        (ended(AGENT, "complete", must_redo=True), False),
        (ended(AGENT, "partial"), False),
        (ended(AGENT, "skipped"), False),
        (ended(AGENT, "cancelled"), False),
        (ended(AGENT, "failed"), False),
        (ended(AGENT, "failed", on_failure="continue"), True),
        (ended(AGENT, "failed", interrupted=True, on_failure="continue"), False),
    ],
)
def test_only_complete_work_and_handled_failures_are_kept(old, is_kept):
    assert is_settled(old) == is_kept


@pytest.mark.parametrize(
    ("old", "given", "carries_on"),
    [
        (ended(AGENT, "cancelled"), "first", True),
        (ended(AGENT, "failed", interrupted=True), "first", True),
        (ended(AGENT, "failed"), "first", False),
        (ended(AGENT, "cancelled", must_redo=True), "first", False),
        (ended(AGENT, "cancelled"), "changed", False),
    ],
)
def test_an_agent_replays_its_journal_only_if_it_was_stopped_from_outside(old, given, carries_on):
    new = record(AGENT, old, given)
    assert (new.journal_id == old.journal_id) == (new.attempts == old.attempts) == carries_on
    assert (new.generation, new.epoch) == (old.generation + 1, old.epoch + 1)


@pytest.mark.parametrize(("given", "keeps"), [("first", True), ("changed", False)])
def test_a_pattern_keeps_its_children_while_its_assignment_is_the_same(given, keeps):
    new = record(GRAPH, old := ended(GRAPH, "failed"), given)
    assert (new.first_epoch == old.first_epoch) == keeps
    assert new.journal_id != old.journal_id  # Its critic always judges afresh.


def test_a_yes_and_the_feedback_carry_over_and_a_no_is_asked_again():
    answers = {key: AnswerRecord(approved=key == "yes", by="ann") for key in ("yes", "no")}
    old = ended(AGENT, "failed", answers=answers, feedback=[Feedback(text="Shorter.")])
    assert (list(record(AGENT, old).answers), record(AGENT, old).feedback) == (
        ["yes"],
        old.feedback,
    )
    assert not record(AGENT, old, "changed").answers


def test_work_that_ran_ahead_and_was_discarded_is_no_attempt():
    new = record(AGENT, old := ended(AGENT, "running", speculation=Speculation(is_discarded=True)))
    assert new.attempts == 1 and new.journal_id != old.journal_id


def test_no_two_fresh_starts_share_a_journal_even_if_the_kind_changes():
    old, journals = record(GRAPH), [1]
    for step, given in [
        (GRAPH, "first"),
        (GRAPH, "first"),
        (AGENT, "b"),
        (GRAPH, "c"),
        (AGENT, "d"),
    ]:
        journals.append((old := record(step, old, given)).journal_id)
    assert len(set(journals)) == len(journals)
