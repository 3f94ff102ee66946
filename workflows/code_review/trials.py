"""Running the repository's tests in the sandbox, before and after each patch."""

import json
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from packaging.utils import canonicalize_name

from emaos import Suspend, ToolContext, sandbox

from .dependencies.audit import declared_in
from .dependencies.manifests import is_lock, reader_for
from .records import Patch, Proposals, Trial, TrialResult
from .repository import Repository

MAX_BYTES = 200_000_000
PYTEST = "PYTHONPATH=.:src python -m pytest -q -p no:cacheprovider"
PYTEST_FOUND_NONE, NO_SUCH_PROGRAM = 5, 127
_NOT_PROJECTS = ("requirements", "tests", "test", "docs")


def plan(repository: Repository, patches: list[Patch]) -> Proposals:
    """Patches to one folder share the trial before them."""
    proposals, projects = Proposals(patches=patches), _projects(repository)
    for patch in patches:
        before = Trial(folder=_project_of(patch.edits[0].file, projects), ecosystem=patch.ecosystem)
        trials = proposals.trials
        trials += [] if before in trials else [before]
        proposals.places.append((trials.index(before), len(trials)))
        trials.append(before.model_copy(update={"edits": patch.edits}))
    return proposals


def run(
    repository: Repository, trial: Trial, command: str | None, context: ToolContext
) -> TrialResult | Suspend:
    if sum(file.size for file in repository.files.values()) > MAX_BYTES:
        return _untested(f"the repository is over {MAX_BYTES // 10**6} MB")
    if not (chosen := command or _usual_command(repository, trial)):
        return _untested("no tests were found; name them with the input test_command")
    files = repository.fetch(repository.files)
    files |= {edit.file: repository.edited(edit.file, trial.edits) for edit in trial.edits}
    pypi, npm = _packages(repository, trial)
    job = sandbox.Job(chosen, files, trial.folder, pypi, npm)
    try:
        outcome = sandbox.run(job, context)
    except sandbox.Unavailable as problem:
        return _untested(str(problem))
    if isinstance(outcome, Suspend):
        return outcome
    status, output = outcome.exit_code, outcome.output
    if outcome.timed_out:
        output += f"\nThe tests were stopped after {job.seconds} s."
    elif (
        status in (None, NO_SUCH_PROGRAM)
        or (chosen == PYTEST and status == PYTEST_FOUND_NONE)
        or (chosen == PYTEST and "pytest" in outcome.not_installed)
    ):
        return _untested(output)
    return TrialResult(
        result="passed" if status == 0 else "failed",
        output=output.strip(),
        not_installed=outcome.not_installed,
    )


def verdict(patch: Patch, before: TrialResult | None, after: TrialResult | None) -> dict[str, Any]:
    unfinished = _untested("the step that runs the tests did not finish")
    before, after = before or unfinished, after or unfinished
    result, reason = after.result, after.output if after.result == "untested" else None
    lacking = {canonicalize_name(_name_in(entry)) for entry in after.not_installed}
    if patch.package and canonicalize_name(patch.package) in lacking:
        result, reason = "untested", f"the new version of {patch.package} could not be installed"
    elif result == before.result == "failed" and lacking:
        result, reason = "untested", "the tests fail, and some packages could not be installed"
    elif result == before.result == "failed":
        reason = "the tests fail without the patch too"
    return {"result": result, "reason": reason, "before": before, "after": after}


def _name_in(requirement: str) -> str:
    return requirement.replace("[", "=").partition("=")[0].strip()


def _untested(reason: str) -> TrialResult:
    return TrialResult(result="untested", output=reason.strip())


def _projects(repository: Repository) -> set[PurePosixPath]:
    folders = {PurePosixPath(name).parent for name in repository.files if reader_for(name)}
    return {folder for folder in folders if folder.name not in _NOT_PROJECTS}


def _project_of(name: str, projects: set[PurePosixPath]) -> str:
    """The nearest folder above the file that has a manifest."""
    return str(next((folder for folder in PurePosixPath(name).parents if folder in projects), "."))


def _usual_command(repository: Repository, trial: Trial) -> str | None:
    manifest = str(PurePosixPath(trial.folder, "package.json"))
    if trial.ecosystem != "npm":
        return PYTEST if trial.ecosystem else None
    with suppress(ValueError, LookupError, TypeError):
        if manifest in repository.files:
            script = json.loads(repository.text(manifest))["scripts"]["test"]
            return None if "no test specified" in script else "npm test"
    return None


def _packages(repository: Repository, trial: Trial) -> tuple[list[str], dict[str, str]]:
    """What the folder's manifests ask for."""
    projects = _projects(repository)
    names = (name for name in repository.files if reader_for(name) and not is_lock(name))
    own = [name for name in names if _project_of(name, projects) == trial.folder]
    declared = (entry for _, entry in declared_in(repository, own, trial.edits)[0])
    wanted = [entry for entry in declared if trial.ecosystem in (None, entry.ecosystem)]
    pypi = [entry.wanted for entry in wanted if entry.ecosystem == "PyPI" and entry.wanted]
    npm = {
        entry.name: entry.wanted for entry in wanted if entry.ecosystem == "npm" and entry.wanted
    }
    return list(dict.fromkeys([*pypi, *(["pytest"] if trial.ecosystem == "PyPI" else [])])), npm
