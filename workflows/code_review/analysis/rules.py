"""What an analyser's match means."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ..records import Severity


class Match(NamedTuple):
    file: str
    line: int
    code: str


class Rule(BaseModel):
    codes: list[str]
    title: str
    cwe: int | None = None
    severity: Severity
    harm: str
    remedy: str


@cache
def rules() -> dict[str, Rule]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {code: rule for rule in map(Rule.model_validate, table["rules"]) for code in rule.codes}
