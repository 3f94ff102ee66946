"""Ruff, with bandit's rules among others, on Python files. It parses them and runs none."""

import ast
import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ruff import find_ruff_bin

from ..records import Gap
from .rules import Match, rules

# Neither the repository's settings nor its comments may switch a rule off.
_OPTIONS = ("--isolated", "--ignore-noqa", "--no-cache", "--exit-zero", "--target-version=py314")


def reads(name: str) -> bool:
    return name.lower().endswith((".py", ".pyw"))


def parsed(text: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(text)
    return None


def matches(texts: dict[str, str]) -> Iterator[Match | Gap]:
    names, codes = list(texts), ",".join(code for code in rules() if code.isupper())
    with TemporaryDirectory() as folder:
        for number, text in enumerate(texts.values()):
            Path(folder, f"{number}.py").write_bytes(text.encode(errors="replace"))
        command = [find_ruff_bin(), "check", *_OPTIONS, "--output-format=json", "--select", codes]
        printed = subprocess.run([*command, folder], capture_output=True, check=True).stdout
    for found in json.loads(printed):
        name = names[int(Path(found["filename"]).stem)]
        if found["code"] in rules():
            yield Match(name, found["location"]["row"], found["code"])
        else:
            yield Gap(file=name, reason="it is not valid Python 3, so ruff may have missed faults")
