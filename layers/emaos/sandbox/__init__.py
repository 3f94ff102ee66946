"""Runs untrusted code for a tool, with none of the user's files or credentials.

EMAOS_SANDBOX chooses the back end: bubblewrap, codebuild or none.
"""

from emaos.base.environment import environment
from emaos.base.errors import suggest
from emaos.sandbox import bubblewrap, codebuild
from emaos.sandbox.job import Job, Outcome, Unavailable
from emaos.toolhost.context import ToolContext
from emaos.toolhost.declare import Suspend

__all__ = ["Job", "Outcome", "Unavailable", "run"]


def run(job: Job, context: ToolContext) -> Outcome | Suspend:
    """A tool returns a `Suspend` as it is, and makes the same call when it is woken.

    Raises `Unavailable` where there is no sandbox. The code is then not run at all.
    """
    match name := environment().sandbox.strip().lower() or "none":
        case "bubblewrap":
            return bubblewrap.run(job)
        case "codebuild":
            return codebuild.run(job, context)
        case "none":
            raise Unavailable("there is no sandbox: EMAOS_SANDBOX is 'none'")
    fix = suggest(name, ("bubblewrap", "codebuild", "none"))
    raise Unavailable(f"there is no sandbox '{name}' (EMAOS_SANDBOX); {fix}")
