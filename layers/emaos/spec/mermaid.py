"""A workflow as a Mermaid flowchart."""

from collections.abc import Iterator, Mapping
from itertools import count

from emaos.spec.definition import Definition
from emaos.spec.dependencies import needs
from emaos.spec.format import Step


def diagram(definition: Definition) -> str:
    lines = _graph(definition.workflows[definition.root].steps, {}, count(), in_order=False)
    return "\n".join(["flowchart TD", *(f"  {line}" for line in lines)])


def _graph(
    steps: list[Step], outer: Mapping[str, str], numbers: Iterator[int], *, in_order: bool
) -> Iterator[str]:
    # Never the bare id, since "end" and a few others are Mermaid's own words.
    nodes = {step.id: f"n{next(numbers)}_{step.id.replace('-', '_')}" for step in steps}
    for step in steps:
        label = "<br>".join(map(_escaped, [step.id, *_notes(step)]))
        if inner := [child for _, child in step.inner()]:
            yield f'subgraph {nodes[step.id]}["{label.replace("<br>", ", ")}"]'
            lines = _graph(inner, {**outer, **nodes}, numbers, in_order=bool(step.pipeline))
            yield from (f"  {line}" for line in lines)
            yield "end"
        else:
            yield f'{nodes[step.id]}["{label}"]'
    for index, step in enumerate(steps):
        before = [steps[index - 1].id] if in_order and index else []
        for need in dict.fromkeys([*before, *needs(step)]):
            if need in nodes and need != step.id:
                yield f"{nodes[need]} --> {nodes[step.id]}"


def _notes(step: Step) -> Iterator[str]:
    team = (
        (step.plan and step.plan.agents)
        or (step.supervisor and step.supervisor.workers)
        or (step.debate and step.debate.agents)
    )
    detail = ", ".join(team) if team else step.agent or step.tool or step.workflow
    yield f"{step.kind}: {detail}" if detail else step.kind
    if step.when is not True:
        yield f"when {str(step.when).strip('${} ')}"
    if step.critic:
        yield "with a critic"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _-.,:" else f"#{ord(c)};" for c in text)
