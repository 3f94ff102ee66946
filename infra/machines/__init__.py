"""The state machines. They carry a small ticket, whose `next` picks the route."""

from emaos.engine.dispatch import machine_for
from emaos.steps import KINDS

from . import pattern, step, watchdog

MACHINES = {
    **{machine_for(kind.key): pattern.definition(kind) for kind in KINDS},
    "step": step.DEFINITION,  # Agents, tools and every critic share this one.
    "watchdog": watchdog.DEFINITION,
}
