"""Reads a model's answers, and runs its programs in the sandbox."""

import re
from collections import Counter
from typing import Any

from emaos import ToolContext, sandbox, tool

NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
TRY_EXAMPLES = """
import sys
for call, shown in {examples!r}:
    try:
        found = eval(call)
    except Exception as error:
        sys.exit(f"{{call}} raises {{error!r}}, but must return {{shown}}.")
    wanted = eval(shown)
    if found != wanted and not (isinstance(found, float) and round(found, 6) == wanted):
        sys.exit(f"{{call}} returns {{found!r}}, but must return {{shown}}.")
"""


@tool(read_only=True)
def tally(answers: list[str | None]) -> dict[str, Any]:
    """The number that most answers end with. A tie goes to the earliest."""
    votes = Counter(number for text in answers if (number := _number(text or "")) is not None)
    number, count = votes.most_common(1)[0] if votes else (None, 0)
    return {"number": number, "is_unanimous": count == len(answers)}


@tool(read_only=True)
def run_program(answer: str, context: ToolContext) -> str:
    """What the answer's program prints, or nothing if it fails."""
    outcome = _python(_code(answer), context)
    return outcome.output if outcome.exit_code == 0 else ""


def passes_examples(output: str, stub: str, examples: list[Any], context: ToolContext) -> list[str]:
    return _failure(stub, output, TRY_EXAMPLES.format(examples=examples), context)


def passes_tests(output: str, question: Any, reference: str, context: ToolContext) -> list[str]:
    return _failure(question["stub"], output, reference, context)


def _failure(stub: str, answer: str, tests: str, context: ToolContext) -> list[str]:
    outcome = _python("\n".join([stub, _code(answer), tests]), context)
    if outcome.timed_out:
        return ["The function never returns."]
    return [] if outcome.exit_code == 0 else [outcome.output.strip().rpartition("\n")[2][:300]]


def _python(program: str, context: ToolContext) -> sandbox.Outcome:
    job = sandbox.Job("python main.py", {"main.py": program.encode()}, seconds=20)
    outcome = sandbox.run(job, context)
    assert isinstance(outcome, sandbox.Outcome), "the benchmark needs the local sandbox"
    return outcome


def _code(answer: str) -> str:
    """A model that thinks again gives several functions, and means the last."""
    blocks: list[str] = re.findall(r"```\w*\n(.*?)```", answer, re.DOTALL) or [answer]
    return next((block for block in reversed(blocks) if "def " in block), blocks[0])


def _number(text: str) -> float | None:
    _, label, stated = text.rpartition("Answer")
    numbers = (NUMBER.findall(stated)[:1] if label else []) or NUMBER.findall(text)
    return round(float(numbers[-1].replace(",", "")), 4) if numbers else None
