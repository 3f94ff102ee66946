"""Which steps wait for which."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeVar

from emaos.spec.expressions import paths_in, steps_in
from emaos.spec.format import Step

T = TypeVar("T")


def needs(step: Step) -> list[str]:
    """The steps outside this one that it, or anything inside it, names."""
    inner = step.inner()
    own = set() if step.pattern.has_items else {child.id for child in inner}
    named = steps_in([*step.templates().values()])
    nested = [name for child in inner for name in needs(child) if name not in own]
    return list(dict.fromkeys([*step.depends_on, *named, *nested]))


def waits_for(steps: Sequence[Step], *, in_order: bool) -> dict[str, list[str]]:
    """By id, what each of these siblings waits for."""
    graph = {step.id: needs(step) for step in steps}
    for before, after in pairwise(steps if in_order else []):
        graph[after.id] = list(dict.fromkeys([before.id, *graph[after.id]]))
    return graph


def statuses_read(step: Step) -> list[str]:
    """The steps whose status this one's `when` reads."""
    return [p[1] for p in paths_in(step.when) if p[0] == "steps" and p[2:3] == ("status",)]


def find_cycle(graph: Mapping[T, Sequence[T]]) -> list[T] | None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None
