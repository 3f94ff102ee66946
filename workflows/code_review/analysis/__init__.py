"""Static analysis: code finds what may be a fault, and no model is needed to report it."""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache

from ..changes import Changes
from ..records import Analysis, Finding, Gap
from ..repository import LINE_CHARACTERS, split_lines
from ..slicing import is_test
from . import actions, assertions, constants, ruff
from .rules import Match, rules

ALL_FIXED = "the query or command is made of the program's own text alone"

_ANALYSERS = {"ruff": ruff, "actions": actions, "assertions": assertions}
_SPLICED = re.compile(
    r"(?i:\b(select|insert|update|delete|exec|execsync|system)\b).*"
    r"""([$#]\{\s*[a-z]|["']\s*\+\s*[a-z])"""
)
_INJECTION = re.compile(r"(?i)\b(sql|command|shell|code)\W+injection")
_parsed = lru_cache(8)(ruff.parsed)


def analyse_changes(changes: Changes, names: list[str]) -> Analysis:
    """Less what was there before, wherever its line now stands."""
    now = analyse({name: changes.repository.text(name) for name in names})
    earlier = {name: old for name in names if (old := changes.earlier(name))}
    before = analyse({name: changes.base.text(old) for name, old in earlier.items()})
    known = Counter((f.file, f.rule, f.evidence) for f in before.findings)
    new = []
    for f in sorted(now.findings, key=lambda f: changes.touch(f.file, f.line)):
        known[f.file, f.rule, f.evidence] -= 1
        new += [f] if known[f.file, f.rule, f.evidence] < 0 else []
    cleared = [d for d in now.dismissed if changes.touch(d.file, d.line)]
    return Analysis(findings=new, dismissed=cleared, gaps=now.gaps)


def analyse(texts: dict[str, str]) -> Analysis:
    findings: dict[tuple[str, int, str], Finding] = {}
    gaps: dict[str, Gap] = {}
    lines = {name: split_lines(text) for name, text in texts.items()}
    for found_by, analyser in _ANALYSERS.items():
        own = {name: text for name, text in texts.items() if analyser.reads(name)}
        for match in analyser.matches(own) if own else ():
            if isinstance(match, Gap):
                gaps[match.file] = match
            elif not (is_test(match.file) and rules()[match.code].cwe):  # Tests have no attacker.
                finding = _finding(match, lines[match.file][match.line - 1], found_by)
                findings.setdefault((match.file, match.line, finding.title), finding)
    result = Analysis(gaps=list(gaps.values()))
    for finding in findings.values():
        if is_refuted(finding, texts[finding.file]):
            result.dismissed.append(finding.dismissed(ALL_FIXED))
        else:
            result.findings.append(finding)
    return result


def is_refuted(finding: Finding, text: str) -> bool:
    """Whether code can show that an injection is none."""
    tree = _parsed(text) if _is_injection(finding) and ruff.reads(finding.file) else None
    with suppress(RecursionError):
        return bool(tree and constants.is_fixed_at(tree, finding.line))
    return False


def is_borne_out(finding: Finding) -> bool:
    """Whether, in a language that has no analyser, an injection's line does splice a value in."""
    is_unread = not ruff.reads(finding.file)
    return is_unread and _is_injection(finding) and bool(_SPLICED.search(finding.evidence))


def _is_injection(finding: Finding) -> bool:
    return finding.cwe in ("CWE-78", "CWE-89") or bool(_INJECTION.search(finding.title))


def _finding(match: Match, line: str, found_by: str) -> Finding:
    rule = rules()[match.code]
    return Finding(
        file=match.file,
        line=match.line,
        severity=rule.severity,
        cwe=f"CWE-{rule.cwe}" if rule.cwe else None,
        title=rule.title,
        explanation=rule.harm,
        evidence=line.strip()[:LINE_CHARACTERS],
        found_by=[found_by],
        rule=match.code,
    )
