"""Which steps wait for which."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from emaos.spec.expressions import paths_in, steps_in
from emaos.spec.format import Step

T = TypeVar("T")


def needs(step: Step) -> list[str]:
    """The steps outside this one that it, or anything inside it, names."""
    inner = [child for _, child in step.inner()]
    own = set() if step.fan_out else {child.id for child in inner}
    named = steps_in([template for _, template in step.templates()])
    nested = [name for child in inner for name in needs(child) if name not in own]
    return list(dict.fromkeys([*step.depends_on, *named, *nested]))


def statuses_read(step: Step) -> list[str]:
    """The steps whose status this one's `when` reads."""
    return [p[1] for p in paths_in(step.when) if p[0] == "steps" and p[2:3] == ("status",)]


def find_cycle(graph: Mapping[T, Sequence[T]]) -> list[T] | None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None
