"""GitHub's workflows and actions, where a stranger's text or code can run with the secrets."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ..records import Gap
from ..repository import split_lines
from .rules import Match

_FILES = (".github/workflows/*.y*ml", "action.y*ml")
_EXPRESSION = re.compile(r"\$\{\{((?:(?!\$\{\{|\}\}).)*)\}\}", re.DOTALL)
# The endings that GitHub's guide to script injection gives for text that anyone can write.
_UNTRUSTED = re.compile(
    r"github\.(head_ref|event\.[\w.*\[\]-]*\b"
    r"(body|title|message|default_branch|email|(author|committer)\.name|head\.(label|ref)"
    r"|head_branch|display_title|page_name))\b(?!\s*[=!]=)|tojson\(\s*github(\.event[\w.]*)?\s*\)"
)
_TEST = re.compile(r"\b(contains|startswith|endswith)\([^()]*\)")
_PRIVILEGED = re.compile(r"\b(pull_request_target|workflow_run|issue_comment)\b")
_THEIR_CODE = re.compile(r"\.head[._](sha|ref|branch)\b|refs/pull/")


def reads(name: str) -> bool:
    return any(map(PurePosixPath(name.lower()).match, _FILES))


def matches(texts: dict[str, str]) -> Iterator[Match | Gap]:
    for name, text in texts.items():
        try:
            yield from _matches_in(name, text)
        except (YAMLError, RecursionError):
            yield Gap(file=name, reason="it is not valid YAML, so it was not analysed")


def _matches_in(name: str, text: str) -> Iterator[Match]:
    top = _entries(YAML(typ="safe", pure=True).compose(text))
    is_privileged = "on" in top and _PRIVILEGED.search(_source(top["on"], text))
    for job in map(_entries, [*_entries(top.get("jobs")).values(), top.get("runs")]):
        steps = job.get("steps")
        for step in map(_entries, steps.value if isinstance(steps, SequenceNode) else []):
            given, uses = _entries(step.get("with")), _value(step.get("uses")).lower()
            script = given.get("script") if uses.startswith("actions/github-script") else None
            if script := script or step.get("run"):
                variables = [_entries(part.get("env")) for part in (top, job, step)]
                lines = _injections(script, text, variables[0] | variables[1] | variables[2])
                yield from (Match(name, line, "template-injection") for line in lines)
            is_checkout = is_privileged and uses.startswith("actions/checkout")
            if is_checkout and _THEIR_CODE.search(_value(given.get("ref"))):
                yield Match(name, given["ref"].start_mark.line + 1, "untrusted-checkout")


def _injections(script: Node, text: str, variables: dict[str, Node]) -> Iterator[int]:
    tainted = {name.lower() for name, value in variables.items() if _is_untrusted(_value(value))}
    source = _source(script, text)
    for expression in _EXPRESSION.finditer(source):
        named = re.findall(r"\benv\.([\w-]+)", expression[1].lower())
        if _is_untrusted(expression[1]) or tainted.intersection(named):
            yield script.start_mark.line + len(split_lines(source[: expression.start() + 1]))


def _is_untrusted(expression: str) -> bool:
    dotted = re.sub(r"\[\s*'([\w-]+)'\s*\]", r".\1", expression.lower())
    return bool(_UNTRUSTED.search(_TEST.sub("", dotted)))


def _entries(node: Node | None) -> dict[str, Node]:
    pairs = node.value if isinstance(node, MappingNode) else []
    return {_value(key): value for key, value in pairs}


def _value(node: Node | None) -> str:
    return str(node.value) if isinstance(node, ScalarNode) else ""


def _source(node: Node, text: str) -> str:
    return text[node.start_mark.index : node.end_mark.index]
