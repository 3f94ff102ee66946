"""Texts too long for a prompt, which an agent can read in parts."""

from typing import Any

from emaos.providers.messages import READ_RESULT, ToolDefinition
from emaos.spec.models import Model
from emaos.spec.schemas import object_of

READ = ToolDefinition(
    name=READ_RESULT,
    description="Read on in a result or handoff that was shown only in part.",
    parameters=object_of(id={"type": "string"}, offset={"type": "integer", "minimum": 0}),
)


class Overflow:
    def __init__(self, model: Model) -> None:
        self.part_length = model.room // 8
        self.texts: dict[str, str] = {}

    def opening(self, name: str, text: str, length: int) -> str:
        """The text if it fits, and otherwise its start with the way to the rest."""
        if len(text) <= length:
            return text
        self.texts[name] = text
        return self._part(name, 0, length)

    def put_aside(self, name: str, text: str) -> str:
        """The way to the text, unless it is no longer than that."""
        way = f'[Put aside: call {READ.name} with id "{name}", offset 0]'
        self.texts.setdefault(name, text)
        return way if len(text) > len(way) else text

    def read(self, arguments: dict[str, Any]) -> str:
        if arguments["id"] not in self.texts:
            readable = ", ".join(list(self.texts)[-50:]) or "nothing"
            return f"There is no '{arguments['id']}'. Readable: {readable}."
        return self._part(arguments["id"], int(arguments["offset"]), self.part_length)

    def _part(self, name: str, offset: int, length: int) -> str:
        text, end = self.texts[name], offset + length
        way_on = f'call {READ.name} with id "{name}", offset {end}'
        more = f"\n[{len(text) - end:,} more characters: {way_on}]"
        return text[offset:end] + (more if end < len(text) else "")
