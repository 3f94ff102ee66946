"""A workflow as a Mermaid flowchart."""

from collections.abc import Iterator
from itertools import count

from emaos.spec.definition import Definition
from emaos.spec.dependencies import waits_for
from emaos.spec.format import Step


def diagram(definition: Definition) -> str:
    lines = _graph(definition.workflows[definition.root].steps, count(), in_order=False)
    return "\n".join(["flowchart TD", *(f"  {line}" for line in lines)])


def _graph(steps: list[Step], numbers: Iterator[int], *, in_order: bool) -> Iterator[str]:
    # Never the bare id, since "end" and a few others are Mermaid's own words.
    nodes = {step.id: f"n{next(numbers)}_{step.id.replace('-', '_')}" for step in steps}
    for step in steps:
        label = "<br>".join(map(_escaped, [step.id, *_notes(step)]))
        if inner := step.inner():
            yield f'subgraph {nodes[step.id]}["{label.replace("<br>", ", ")}"]'
            lines = _graph(inner, numbers, in_order=step.pattern.is_ordered)
            yield from (f"  {line}" for line in lines)
            yield "end"
        else:
            yield f'{nodes[step.id]}["{label}"]'
    for name, needed in waits_for(steps, in_order=in_order).items():
        yield from (f"{nodes[n]} --> {nodes[name]}" for n in needed if n in nodes and n != name)


def _notes(step: Step) -> Iterator[str]:
    detail = ", ".join(step.pattern.team()) or step.agent or step.tool or step.workflow
    yield f"{step.kind}: {detail}" if detail else step.kind
    if step.when is not True:
        yield f"when {str(step.when).strip('${} ')}"
    if step.critic:
        yield "with a critic"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _-.,:" else f"#{ord(c)};" for c in text)
