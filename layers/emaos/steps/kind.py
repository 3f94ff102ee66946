"""What a kind of step supplies. The stack makes a pattern's state machine from its phases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from emaos.engine.dispatch import machine_for
from emaos.engine.invocation import Work
from emaos.engine.ticket import Route
from emaos.spec.checker import Check
from emaos.spec.format import Pattern


@dataclass(frozen=True)
class Phase:
    """Keeps nothing in memory, so a new execution can repeat it and find the children finished."""

    title: str
    """The state's name in the Step Functions console."""
    work: Work
    then: Work | None = None
    """Follows once the children that this starts have ended. After a failure, the last does."""
    routes: Mapping[Route, Work] = field(default_factory=dict)
    """What follows any other route that `work` returns."""


@dataclass(frozen=True)
class Kind:
    key: str
    check: Check
    phases: Sequence[Phase]

    settings: type[Pattern] | None = None

    def name_of(self, work: Work) -> str:
        """Executions that are under way ask for a phase by this name, so it must not change."""
        return f"{machine_for(self.key)}.{work.__name__}"
