"""One call, a vote and a debate on GSM8K questions, sized to use about as many tokens.

    python benchmarks/gsm8k.py QUESTIONS.jsonl [options of `emaos eval`, such as --limit 20]

Each line has a `question` and an `answer` that ends in the number, as in GSM8K's test.jsonl
(github.com/openai/grade-school-math, MIT). The model is whichever the local stack is set to.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

INSTRUCTIONS = "Solve the problem step by step, in a few short sentences, and give the number."
# Written for this benchmark. Every solver sees the first. With all, one call costs about four.
EXAMPLES = [
    (
        "A baker makes 6 trays of 12 rolls and sells 50 rolls. How many rolls are left?",
        "He makes 6 * 12 = 72 rolls. 72 - 50 = 22 are left.",
        22,
    ),
    (
        "Mia reads 15 pages on Monday, and twice as many on Tuesday. Her book has 100 pages. "
        "How many pages has she still to read?",
        "On Tuesday she reads 2 * 15 = 30. That is 15 + 30 = 45 in all. 100 - 45 = 55 remain.",
        55,
    ),
    (
        "A coat costs $80 and is 25% off. Tom buys two. How much does he pay?",
        "The discount is 80 * 0.25 = 20. One coat is 80 - 20 = 60. Two are 2 * 60 = 120.",
        120,
    ),
    (
        "Four friends share 3 bags of 20 sweets equally, and each eats 6. How many has each left?",
        "There are 3 * 20 = 60 sweets. Each gets 60 / 4 = 15. Each has 15 - 6 = 9 left.",
        9,
    ),
    (
        "A tap fills 8 litres a minute. In how many minutes does it fill 3 tanks of 40 litres?",
        "The tanks hold 3 * 40 = 120 litres. That takes 120 / 8 = 15 minutes.",
        15,
    ),
    (
        "Ana has 14 stamps. Ben has 5 more than Ana. How many stamps do they have together?",
        "Ben has 14 + 5 = 19. Together they have 14 + 19 = 33.",
        33,
    ),
    (
        "A cyclist rides 18 km an hour for 2 hours, then 12 km an hour for 3 hours. "
        "How far does she ride?",
        "First she rides 18 * 2 = 36 km. Then she rides 12 * 3 = 36 km. 36 + 36 = 72 km.",
        72,
    ),
    (
        "A class has 30 pupils. A third walk to school, and half of the rest take the bus. "
        "How many take the bus?",
        "30 / 3 = 10 walk. The rest are 30 - 10 = 20. Half of them is 20 / 2 = 10.",
        10,
    ),
    (
        "Omar earns $12 an hour and works 5 hours a day. He spends $20 a day. "
        "How much does he save in 4 days?",
        "He earns 12 * 5 = 60 a day. He saves 60 - 20 = 40 a day. In 4 days that is 4 * 40 = 160.",
        160,
    ),
]
SOLUTION = {
    "type": "object",
    "properties": {
        "working": {"type": "string", "minLength": 30, "maxLength": 400},
        "answer": {"type": "integer"},
    },
    "required": ["working", "answer"],
}
QUESTION = "${{ input.question }}"


def instructions(examples: int) -> str:
    shown = [f"{q}\n{json.dumps({'working': w, 'answer': a})}" for q, w, a in EXAMPLES[:examples]]
    return "\n\n".join([INSTRUCTIONS, *shown])


def workflow(step: dict[str, Any], result: str) -> dict[str, Any]:
    solver = {"instructions": instructions(1), "output": SOLUTION, "max_tokens": 300}
    return {
        "budget": {"tokens": 6000, "minutes": 600},
        "agents": {
            "solver": {**solver, "temperature": 0},
            "sampler": {**solver, "temperature": 0.7},
            "judge": {"max_tokens": 500, "temperature": 0},
        },
        "steps": [{"id": "solve", **step}],
        "result": "${{ steps.solve.output | " + result + " }}",
    }


def files(questions: Path) -> dict[str, Any]:
    rows = map(json.loads, questions.read_text("utf-8").splitlines())
    cases = [
        {
            "input": {"question": row["question"]},
            "expect": {"@": int(row["answer"].split()[-1].replace(",", ""))},
        }
        for row in rows
    ]
    taught = {"solver": {"instructions": instructions(len(EXAMPLES))}}
    sample = {"workflow": "sample", "with": "${{ input }}"}
    vote = {"over": [1, 2, 3, 4], "step": sample, "merge": "vote", "max_concurrent": 1}
    debate = {"task": QUESTION, "agents": ["sampler"] * 2, "adjudicator": "judge"}
    return {
        "workflows/single.yaml": workflow({"agent": "solver", "task": QUESTION}, "answer"),
        "workflows/sample.yaml": workflow({"agent": "sampler", "task": QUESTION}, "answer"),
        "workflows/vote.yaml": workflow({"fan_out": vote}, "winner || tied[0]"),
        "workflows/debate.yaml": workflow(
            {"debate": debate | {"escalate_on": []}}, "answer.answer"
        ),
        "evals/gsm8k.yaml": {
            "workflow": "single",
            "cases": cases,
            "tolerance": 1,  # A comparison, not a gate.
            "variants": {
                "one call": {},
                "one call, nine examples": {"agents": taught},
                "vote of four": {"workflow": "vote"},
                "debate of two": {"workflow": "debate"},
            },
        },
    }


def main(questions: str, *options: str) -> int:
    with TemporaryDirectory() as folder:
        for name, content in files(Path(questions)).items():
            path = Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
        command = [sys.executable, "-m", "emaos_cli", "eval", "gsm8k", "--concurrency", "1"]
        return subprocess.run([*command, *options], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
