"""A pattern's state machine, from the phases that its module lists."""

import sys
from typing import Any

from emaos.engine.ticket import Route
from emaos.steps.kind import Kind

from .states import DONE, State, machine, phase, phase_with_children, route, wait

WAIT = "Wait for the timeout"


def definition(kind: Kind) -> dict[str, Any]:
    titles = {each.work: each.title for each in kind.phases}
    states: dict[str, State] = {}
    for each in kind.phases:
        targets = {name: titles[work] for name, work in each.routes.items()}
        if each.then:
            targets |= {Route.ENDED: titles[each.then], Route.FAILED: kind.phases[-1].title}
        state, choice = phase_with_children if each.then else phase, f"{each.title}: what next?"
        states[each.title] = state(kind.name_of(each.work), choice if targets else DONE)
        if Route.WAIT in targets:
            states[WAIT], targets[Route.WAIT] = wait(targets[Route.WAIT]), WAIT
        if targets:
            states[choice] = route(targets)
    about = str(sys.modules[kind.check.__module__].__doc__).partition("\n")[0]
    return machine(about, states)
