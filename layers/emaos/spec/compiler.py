"""Turns a workflow file into a Definition, refusing whatever can be seen to be wrong."""

from collections.abc import Mapping
from pathlib import Path

from emaos.spec.catalog import Catalog
from emaos.spec.checker import Build, Check, Checker
from emaos.spec.definition import Definition
from emaos.spec.format import Workflow
from emaos.spec.models import ALIASES
from emaos.spec.settings import Settings
from emaos.spec.yaml_file import YamlFile


def compile_workflow(
    path: Path,
    known: Mapping[str, Path],
    catalog: Catalog,
    settings: Settings,
    checks: Mapping[str, Check],
) -> Definition:
    """`known` has the workflows that this one may call, and `checks` one for each kind of step."""
    workflows: dict[str, Workflow] = {}
    input_places: dict[str, str] = {}
    checked_at: dict[str, int] = {}

    def load(path: Path, name: str | None, callers: tuple[str, ...], depth: int) -> str:
        if name and checked_at.get(name, -1) >= depth:
            return name
        file = YamlFile(path)
        workflow = file.parse(Workflow, name=path.stem)
        name = name or workflow.name
        Checker(build, file.error, workflow, (*callers, name), depth).all()
        workflows[name], checked_at[name] = workflow, depth
        input_places[name] = file.error(("input",), "", "").place
        return name

    models = {name: settings.resolve(name) for name in ALIASES}
    build = Build(known, catalog, settings, checks, load, models)
    root = load(path, None, (), 0)
    return Definition(
        root=root,
        input_place=input_places[root],
        workflows=workflows,
        catalog=catalog.only(build.used),
        models=models,
        daily_usd=settings.daily_usd,
        guardrail=settings.guardrail,
    )
