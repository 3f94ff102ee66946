"""A pattern's state machine, from the phases that its module lists."""

from typing import Any

from emaos.engine.ticket import Route
from emaos.steps.kind import Kind

from .states import DONE, State, machine, phase, phase_with_children, route, wait

WAIT = "Wait for the timeout"


def definition(kind: Kind) -> dict[str, Any]:
    titles = {each.work: each.title for each in kind.phases}
    states: dict[str, State] = {}
    for each in kind.phases:
        choice, targets = (
            f"{each.title}: what next?",
            {r: titles[w] for r, w in each.routes.items()},
        )
        state = phase_with_children if Route.ENDED in targets else phase
        states[each.title] = state(kind.name_of(each.work), choice if targets else DONE)
        if Route.WAIT in targets:
            states[WAIT], targets[Route.WAIT] = wait(targets[Route.WAIT]), WAIT
        if targets:
            states[choice] = route(targets)
    return machine(kind.about, states)
