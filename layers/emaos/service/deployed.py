"""The workflows that callers can start by name, compiled beforehand on the author's machine.

Compiling imports the project's code, which must never run under the API's or the trigger's role.
"""

from functools import cache

from pydantic import BaseModel

from emaos.base.encoding import clip
from emaos.base.environment import environment
from emaos.base.errors import NotFound, UserError, suggest
from emaos.spec.definition import Definition
from emaos.spec.format import RunBudget

FILE = "emaos_deployed.json"


class Deployed(BaseModel):
    format: int = 1
    workflows: dict[str, str] = {}
    """Each definition as JSON, so that a cold start parses only the one that is asked for."""
    broken: dict[str, str] = {}
    """Why each of these did not compile. Only the local stack starts with any."""
    budget_ceiling: RunBudget
    inbox_concurrency: int

    def definition(self, name: str) -> Definition:
        if name in self.broken:
            cause = f"workflow '{name}' did not compile: {self.broken[name]}"
            raise UserError(cause, fix="correct it, then run `emaos up`")
        if name not in self.workflows:
            name = clip(name, 100)
            fix = suggest(name, self.workflows)
            raise NotFound(f"there is no deployed workflow '{name}'", fix=fix)
        return _parsed(self.workflows[name])


@cache
def _parsed(text: str) -> Definition:
    return Definition.model_validate_json(text)


@cache
def deployed() -> Deployed:
    file = environment().deployed_dir / FILE
    if not file.exists():  # A command that only reads has started a new local stack.
        raise NotFound("no workflow is deployed yet", fix="run `emaos up` in the project's folder")
    return Deployed.model_validate_json(file.read_bytes())
