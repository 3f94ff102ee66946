"""One call against emaos's best arrangement, on a public task, with `emaos eval`.

    python benchmarks/evidence/run.py gsm8k test.jsonl [options, such as --limit 20]
    python benchmarks/evidence/run.py humaneval HumanEval.jsonl

The files are those of github.com/openai/grade-school-math and github.com/openai/human-eval (MIT).
This folder is the project. The model is whichever the local stack is set to.
"""

import ast
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# The ways in which a docstring gives arguments and their result.
GIVES = r"\s*(?:#\s*)?(?:=*>|==?|➞|->|should return|returns)?\s*"
CALL = rf"(?<!def )\bNAME ?\((?=((?:[^()\n]|\([^()\n]*\)|'[()\s]*')*)\){GIVES}(.+))"
SENTENCE = r"For (.+?),? +the (?:output|result) should be (.+)"
TABLE = r"Input: *(.+)\s+Output: *(.+)"


def gsm8k(row: dict[str, Any]) -> dict[str, Any]:
    answer = int(row["answer"].split()[-1].replace(",", ""))
    return {"input": {"question": row["question"]}, "expect": {"@": answer}}


def humaneval(row: dict[str, Any]) -> dict[str, Any] | None:
    """None for a problem that shows no example, since the critic then has no check."""
    stub, name = row["prompt"], row["entry_point"]
    if not (examples := list(visible_examples(stub, name))):
        return None
    return {
        "id": row["task_id"].replace("/", "-"),
        "input": {"stub": stub, "examples": examples},
        "reference": f"{row['test']}\ncheck({name})",
    }


def visible_examples(stub: str, name: str) -> Iterator[tuple[str, str]]:
    """Each call that the docstring shows with a literal result. A few of them are wrong."""
    for form in (CALL.replace("NAME", name), SENTENCE, TABLE):
        for arguments, result in re.findall(form, stub):
            with suppress(SyntaxError, ValueError):
                call = ast.parse(f"f({arguments})", mode="eval").body
                assert isinstance(call, ast.Call)
                given = [*call.args, *(keyword.value for keyword in call.keywords)]
                values = ", ".join(repr(ast.literal_eval(value)) for value in given)
                yield f"{name}({values})", repr(ast.literal_eval(result.strip().rstrip(".")))


def main(task: str, data: str, *options: str) -> int:
    rows = map(json.loads, Path(data).read_text("utf-8").splitlines())
    cases = filter(None, map({"gsm8k": gsm8k, "humaneval": humaneval}[task], rows))
    with TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
        Path(folder, "evals", "cases.jsonl").write_text("\n".join(map(json.dumps, cases)), "utf-8")
        command = [sys.executable, "-m", "emaos_cli", "eval", task, *options]
        return subprocess.run(command, cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
