"""The tools and checks that code-review.yaml names. They find the repository in the run's input."""

import json
from itertools import zip_longest
from typing import Any, TypeVar

from emaos import File, Partial, Suspend, ToolContext, tool

from . import analysis, control, evidence, findings, patches, report, slicing, trials
from .changes import Changes
from .dependencies import audit
from .records import (
    Audit,
    Case,
    Claims,
    Gap,
    Patch,
    Proposals,
    Reading,
    Review,
    Slice,
    Survey,
    Trial,
    TrialResult,
    ranked,
)
from .repository import MOST_LINES, Repository

T = TypeVar("T")

_NEVER_SENT = Gap(
    file=".* other than .github, node_modules, virtual environments",
    reason="these, and links out of the folder, are not uploaded with it",
)


@tool(read_only=True)
def review_read(path: str, context: ToolContext, first_line: int = 1) -> str:
    """Read a file of the repository, 200 lines at a time."""
    return Repository.of(context).numbered(path, first_line, max(1, first_line) + MOST_LINES - 1)


@tool(read_only=True, timeout=300)
def review_search(text: str, context: ToolContext) -> str:
    """Find the repository's lines and file names that hold this exact text, in any case."""
    return "\n".join(Repository.of(context).search(text)) or "It is nowhere."


@tool(read_only=True, timeout=600)
def review_dependencies(osv_api: bool, context: ToolContext) -> Audit | Partial:
    """Match the repository's pinned dependencies against OSV advisories."""
    result = audit.audit(Changes.of_run(context), Repository.of(context, "advisories"), osv_api)
    return _unless_failed(result, result.gaps)


@tool(read_only=True, timeout=600)
def review_survey(characters: int, most: int, context: ToolContext) -> Survey:
    """Cut the code into slices, and run the analysers on all of it."""
    changes = Changes.of_run(context)
    survey = slicing.survey(changes, characters, most)
    survey.analysis, survey.control = (
        analysis.analyse_changes(changes, survey.files),
        control.QUESTION,
    )
    slicing.flag(survey.slices, survey.analysis.findings)
    return survey


@tool(read_only=True)
def review_trust(answer: list[int] | None) -> control.Trust:
    """Mark the model's answer to the control question."""
    return control.trust(answer)


@tool(read_only=True)
def review_slice(slice: Slice, context: ToolContext) -> dict[str, str]:
    """A slice's text with its lines numbered, and an outline of it."""
    changes = Changes.of_run(context)
    return {
        "text": slicing.text(changes, slice),
        "outline": slicing.outline(changes.repository, slice),
    }


def review_has_evidence(output: Claims, context: ToolContext) -> list[str]:
    """Rejects an answer whose every finding is unfounded. Single ones are dismissed later."""
    repository = Repository.of(context)
    places = [evidence.confirm(repository, claim) for claim in output.findings]
    problems = [place for place in places if isinstance(place, str)]
    return problems if len(problems) == len(places) else []


@tool(read_only=True)
def review_unasked(slice: Slice, asked: list[Reading] | None) -> list[str]:
    """The reviewers whom a slice needs, and whom its supervisor left out."""
    return [name for name in slice.reviewers if name not in {entry.agent for entry in asked or []}]


@tool(read_only=True)
def review_readings(
    asked: list[Reading] | None, others: list[str], outputs: list[Claims | None] | None
) -> list[Reading]:
    """All the reviewers' work on one slice."""
    rest = [Reading(agent=name, output=out) for name, out in zip_longest(others, outputs or [])]
    return [*(asked or []), *rest]


@tool(read_only=True, timeout=300)
def review_confirm(
    survey: Survey | None,
    readings: list[list[Reading] | None] | None,
    trust: control.Trust,
    context: ToolContext,
) -> Review:
    """Keep the findings whose evidence is in the files, and pick out the contested ones."""
    if not survey:
        return Review(gaps=[_failed("the code was not read")])
    return findings.gather(Changes.of_run(context), survey, readings or [], trust)


@tool(read_only=True)
def review_rule(
    review: Review,
    rulings: list[dict[str, Any] | None] | None,
    trust: control.Trust,
    most: int,
    context: ToolContext,
) -> Review:
    """Apply the debates' rulings, and pick out the findings that are to be fixed."""
    return findings.rule(Repository.of(context), review, rulings or [], trust, most)


def review_fix_applies(output: str, item: dict[str, Any], context: ToolContext) -> list[str]:
    patch = patches.from_fix(Repository.of(context), Case.model_validate(item).finding, output)
    return [patch] if isinstance(patch, str) else []


@tool(read_only=True)
def review_propose(
    audit: Audit | None,
    review: Review | None,
    fixes: list[str | None] | None,
    context: ToolContext,
) -> Proposals:
    """Make patches of the fixes, and plan the runs of the tests."""
    repository = Repository.of(context)
    made = [
        patches.from_fix(repository, case.finding, fix)
        for case, fix in zip(review.cases if review else [], fixes or [], strict=False)
        if fix
    ]
    upgrades = audit.patches if audit else []
    return trials.plan(repository, upgrades + [patch for patch in made if isinstance(patch, Patch)])


@tool(read_only=True, timeout=840)
def review_test(trial: Trial, command: str | None, context: ToolContext) -> TrialResult | Suspend:
    """Run the repository's tests in the sandbox, on a copy."""
    return trials.run(Repository.of(context), trial, command, context)


@tool(read_only=True, timeout=300)
def review_report(
    audit: Audit | None,
    review: Review | None,
    proposals: Proposals | None,
    results: list[TrialResult | None] | None,
    context: ToolContext,
) -> dict[str, Any] | Partial:
    """Write the review from whatever the other steps achieved."""
    audit = audit or Audit(gaps=[_failed("the dependencies were not checked")])
    review = review or Review(gaps=[_failed("the code was not read")])
    repository, proposals = Repository.of(context), proposals or Proposals()
    found = ranked(audit.findings + review.findings)
    gaps, tried = [*audit.gaps, *review.gaps, _NEVER_SENT], dict(enumerate(results or []))
    offered = []
    for number, (patch, places) in enumerate(zip(proposals.patches, proposals.places, strict=True)):
        diff = patches.diff(repository, patch)
        offered.append(
            {
                "id": f"P{number + 1}",
                **patch.model_dump(include={"title", "findings", "package", "note"}),
                "files": list(dict.fromkeys(edit.file for edit in patch.edits)),
                "diff": diff.decode(errors="replace").replace("\0", ""),
                "tests": trials.verdict(patch, *map(tried.get, places)),
                "download": File.create(f"P{number + 1}.diff", diff),
            }
        )
    sarif = json.dumps(report.sarif(found, gaps), indent=2).encode()
    result = {
        "findings": found,
        "sarif": File.create("review.sarif", sarif),
        "patches": offered,
        "unconfirmed": review.unconfirmed,
        "dismissed": review.dismissed,
        "not_examined": gaps,
        "report": report.markdown(found, offered, gaps, audit, review),
    }
    return _unless_failed(result, review.gaps)


def _failed(what: str) -> Gap:
    return Gap(file="*", reason=f"{what}, since a step failed", is_failure=True)


def _unless_failed(result: T, gaps: list[Gap]) -> T | Partial:
    failures = [f"{gap.file}: {gap.reason}" for gap in gaps if gap.is_failure]
    more = f"; and {len(failures) - 1:,} more" if len(failures) > 1 else ""
    return Partial(result, f"not examined: {failures[0]}{more}") if failures else result
