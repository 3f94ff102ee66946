"""From the analysers' findings and the reviewers' claims to one list, debated where they differ."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from . import analysis, patches
from .changes import Changes
from .control import Trust
from .evidence import confirm
from .records import (
    SERIOUS,
    SEVERITIES,
    Case,
    Claim,
    Dismissed,
    Finding,
    Gap,
    Reading,
    Review,
    Survey,
    ranked,
)
from .repository import LINE_CHARACTERS, Repository
from .slicing import CONTEXT_LINES, gaps_in

NEARBY_LINES = 4
"""An analyser names the line that builds a query, and a reviewer often the one that runs it."""


def gather(
    changes: Changes, survey: Survey, readings: Sequence[list[Reading] | None], trust: Trust
) -> Review:
    """Its cases are the serious findings that are contested."""
    repository, analysed = changes.repository, survey.analysis.model_copy(deep=True)
    review = Review(gaps=survey.gaps + analysed.gaps, dismissed=analysed.dismissed)
    flagged = defaultdict(list)
    for finding in analysed.findings:
        finding.contested = trust.to_acquit and finding.severity in SERIOUS
        flagged[finding.file].append(finding)
    for claimed in _claimed(repository, survey, readings, review):
        lines = range(claimed.line, claimed.line + claimed.evidence.count("\n") + 1)
        if same := _same_among(flagged[claimed.file], claimed, lines):
            _second(same, claimed, trust)
        elif not changes.touch(claimed.file, *lines):
            review.dismissed.append(claimed.dismissed("it is not part of the change"))
        elif analysis.is_refuted(claimed, repository.text(claimed.file)):
            review.dismissed.append(claimed.dismissed(analysis.ALL_FIXED))
        elif trust.to_accuse or analysis.is_borne_out(claimed):
            claimed.contested &= trust.to_accuse
            review.findings.append(claimed)
        else:
            review.unconfirmed.append(claimed.model_copy(update={"contested": False}))
    review.findings = ranked(review.findings + analysed.findings)
    review.unconfirmed = ranked(review.unconfirmed)
    for prefix, listed in {"C": review.findings, "U": review.unconfirmed}.items():
        for number, finding in enumerate(listed, 1):
            finding.id = f"{prefix}{number}"
    review.cases = [_case_for(repository, f) for f in review.findings if f.contested]
    return review


def _claimed(
    repository: Repository, survey: Survey, readings: Sequence[list[Reading] | None], review: Review
) -> list[Finding]:
    """The claims whose quotation is true. What else the readings show goes into the review."""
    at_line: dict[tuple[str, int], list[tuple[str, Claim, range]]] = defaultdict(list)
    flagged = {(found.file, found.line): found for found in survey.analysis.findings}
    for slice, of_slice in zip_longest(survey.slices, readings):
        done = [(reading.agent, reading.output) for reading in of_slice or [] if reading.output]
        if absent := [name for name in slice.reviewers if name not in dict(done)]:
            review.gaps += gaps_in(slice, f"no review by {' or '.join(absent)}")
        else:
            review.lines_read += sum(span.last - span.first + 1 for span in slice.spans)
        for agent, claim in ((agent, c) for agent, claims in done for c in claims.findings):
            found = flagged.get((claim.file, claim.line))
            if found and found.title.lower() in claim.title.lower():  # It needs no quotation.
                claim = claim.model_copy(update={"quote": found.evidence})
            if isinstance(place := confirm(repository, claim), str):
                where = claim.model_dump(include={"file", "line", "title"})
                review.dismissed.append(Dismissed(**where, reason=place))
            else:
                at_line[claim.file, place.start].append((agent, claim, place))
    groups = (group for claims in at_line.values() for group in _by_weakness(claims))
    return [_merge(repository, group) for group in groups]


def _same_among(flagged: list[Finding], claimed: Finding, lines: range) -> Finding | None:
    near = [found for found in flagged if abs(found.line - claimed.line) <= NEARBY_LINES]
    here = [found for found in flagged if found.line in lines]
    alike = [found for found in here or near if _is_alike(found, claimed)]
    # Models muddle the numbers of weaknesses. But a minor finding must not swallow a serious one.
    covering = [f for f in here if f.severity in SERIOUS or claimed.severity not in SERIOUS]
    return next(iter(alike or covering), None)


def _is_alike(one: Finding, other: Finding) -> bool:
    return bool(one.cwe and one.cwe == other.cwe) or one.title.lower() in other.title.lower()


def _second(found: Finding, claimed: Finding, trust: Trust) -> None:
    """A reviewer reports what an analyser has found."""
    found.found_by = list(dict.fromkeys(found.found_by + claimed.found_by))
    if trust.to_accuse or _is_alike(found, claimed):
        found.explanation = claimed.explanation or found.explanation
    if trust.to_accuse and claimed.severity in SERIOUS:
        found.severity, found.contested = claimed.severity, claimed.contested
        found.contested &= trust.to_acquit


def _by_weakness(claims: list[tuple[str, Claim, range]]) -> list[list[tuple[str, Claim, range]]]:
    """One line can have two weaknesses. A claim that names none joins the first."""
    groups = defaultdict(list)
    first = next((claim.cwe for _, claim, _ in claims if claim.cwe), None)
    for entry in claims:
        groups[entry[1].cwe or first].append(entry)
    return list(groups.values())


def _merge(repository: Repository, group: list[tuple[str, Claim, range]]) -> Finding:
    _, worst, place = min(group, key=lambda entry: SEVERITIES.index(entry[1].severity))
    claims = [claim for _, claim, _ in group]
    is_doubted = not any(c.certain for c in claims) or any(
        c.severity not in SERIOUS for c in claims
    )
    text = "".join(repository.lines(worst.file)[place.start : place.stop])
    return Finding(
        file=worst.file,
        line=place.start + 1,
        severity=worst.severity,
        cwe=next((f"CWE-{claim.cwe}" for claim in claims if claim.cwe), None),
        title=worst.title,
        explanation=worst.explanation,
        evidence=text.strip()[:LINE_CHARACTERS],
        found_by=sorted({agent for agent, _, _ in group}),
        contested=worst.severity in SERIOUS and is_doubted,
    )


def rule(
    repository: Repository,
    review: Review,
    rulings: Sequence[dict[str, Any] | None],
    trust: Trust,
    most: int,
) -> Review:
    """Apply the debates' rulings. Its cases are then the findings that are to be fixed."""
    review = review.model_copy(deep=True)
    findings = {finding.id: finding for finding in review.findings}
    for case, ruling in zip_longest(review.cases, rulings):
        finding = findings[case.finding.id]
        if not ruling:
            reason = f"line {finding.line}: the debate on {finding.id} did not finish"
            review.gaps.append(Gap(file=finding.file, reason=reason, is_failure=True))
            continue
        answer = ruling["answer"]
        finding.debate = f"{answer['reason']} (agreement: {ruling['agreement']})"
        if answer["severity"] == "none":
            review.dismissed.append(
                findings.pop(finding.id).dismissed(f"in debate: {finding.debate}")
            )
        else:
            finding.severity = answer["severity"]
    review.findings = ranked(list(findings.values()))
    serious = [finding for finding in review.findings if finding.severity in SERIOUS]
    if not trust.to_accuse:  # Such a model patches only what ruff and the tests can check.
        serious = [finding for finding in serious if "ruff" in finding.found_by]
    review.cases = [patches.case_for(repository, finding) for finding in serious[:most]]
    return review


def _case_for(repository: Repository, finding: Finding) -> Case:
    line = finding.line
    code = repository.numbered(finding.file, line - CONTEXT_LINES, line + CONTEXT_LINES)
    claim = f"Finding at line {line}: {finding.title}. {finding.explanation}"
    return Case(finding=finding, text=f"{code}\n\n{claim}")
