"""The review for people, in Markdown, and for code scanning tools, in SARIF 2.1.0."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..markdown import fenced, literal
from .analysis.rules import rules
from .records import SEVERITIES, Audit, Finding, Gap, Review

NAMES_SHOWN = 30
OUTPUT_LINES = 15
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def markdown(
    findings: list[Finding],
    patches: list[dict[str, Any]],
    gaps: list[Gap],
    audit: Audit,
    review: Review,
) -> str:
    counts = Counter(finding.severity for finding in findings)
    tally = ", ".join(
        f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity]
    )
    parts = [
        "# Code review",
        f"Findings: {tally or 'none'}. Lines of code read: {review.lines_read:,}. "
        f"Dependency versions checked: {audit.checked:,}.",
    ]
    if any(gap.is_failure for gap in gaps):
        parts.append("**This review is incomplete.** See *Not examined*.")
    sections = {
        "Findings": [part for finding in findings for part in _finding(finding)],
        "Patches": [part for patch in patches for part in _patch(patch)],
        "Unconfirmed": list(_unconfirmed(review.unconfirmed)),
        "Dismissed": [
            "- " + literal(f"{claim.file}:{claim.line}: {claim.title}: {claim.reason}")
            for claim in review.dismissed
        ],
        "Not examined": list(_gaps(gaps)),
    }
    for heading, content in sections.items():
        parts += [f"## {heading}", *content] if content else []
    return "\n\n".join(parts) + "\n"


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {finding.id} ({finding.severity}): {literal(finding.title)}"
    facts = [f"{finding.file}:{finding.line}", finding.cwe, f"from {', '.join(finding.found_by)}"]
    if finding.package:
        facts.append(f"upgrade to {finding.fixed_in}" if finding.fixed_in else "no fix is known")
    yield literal(" · ".join(filter(None, facts)))
    yield fenced(finding.evidence)
    yield f"Why: {literal(finding.explanation)}"
    if finding.rule:
        yield f"Remedy: {literal(rules()[finding.rule].remedy)}"
    if finding.contested:
        yield f"Contested: {literal(finding.debate or 'the debate did not finish.')}"


def _unconfirmed(claims: list[Finding]) -> Iterator[str]:
    if claims:
        yield (
            "The model raised false alarms on code that is known to be sound, and no analyser "
            "supports these claims. Many will be wrong."
        )
    for claim in claims:
        yield "- " + literal(f"{claim.file}:{claim.line}: {claim.title}: {claim.explanation}")


def _patch(patch: dict[str, Any]) -> Iterator[str]:
    tests = patch["tests"]
    before, after = tests["before"], tests["after"]
    yield f"### {patch['id']} ({tests['result']}): {literal(patch['title'])}"
    summary = f"Tests before: {before.result}. Tests after: {after.result}."
    notes = [f"For {', '.join(patch['findings'])}.", summary, patch["note"]]
    for moment, trial in (("before", before), ("after", after)):
        if trial.not_installed:
            notes.append(f"Not installed {moment}: {', '.join(trial.not_installed)}.")
    yield literal(" ".join(filter(None, notes)))
    yield fenced(patch["diff"], "diff")
    if output := "\n".join(dict.fromkeys(filter(None, [after.output, tests["reason"]]))):
        yield fenced("\n".join(output.split("\n")[-OUTPUT_LINES:]))


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for gap in sorted(gaps, key=lambda gap: not gap.is_failure):
        by_reason[gap.reason].append(gap.file)
    for reason, names in by_reason.items():
        more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        yield f"- {literal(', '.join(names[:NAMES_SHOWN]))}{more}: {literal(reason)}"


def sarif(findings: list[Finding], gaps: list[Gap]) -> dict[str, Any]:
    weaknesses = {_rule(finding): finding.cwe for finding in findings}
    driver = {
        "name": "emaos code-review",
        "rules": [
            {"id": rule, "properties": {"tags": [f"external/cwe/{cwe.lower()}"] if cwe else []}}
            for rule, cwe in weaknesses.items()
        ],
    }
    invocation = {
        "executionSuccessful": not any(gap.is_failure for gap in gaps),
        "toolExecutionNotifications": [
            {
                "level": "error" if gap.is_failure else "note",
                "message": _message(f"Not examined: {gap.file}: {gap.reason}"),
            }
            for gap in gaps
        ],
    }
    results = [
        {
            "ruleId": _rule(finding),
            "level": _LEVELS[finding.severity],
            "message": _message(f"{finding.title.rstrip('.')}. {finding.explanation}"),
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(finding.file)},
                        "region": {
                            "startLine": finding.line,
                            "snippet": {"text": finding.evidence},
                        },
                    }
                }
            ],
            "properties": {"severity": finding.severity},
        }
        for finding in findings
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": results}],
    }


def _rule(finding: Finding) -> str:
    return finding.advisory or finding.cwe or finding.rule or finding.found_by[0]


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make links and braces make placeholders."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\[\]]", r"\\\g<0>", text))}
