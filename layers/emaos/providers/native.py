"""Bedrock's own structured output, for a model that answered in prose and cannot be forced not to.

It is no first choice: a new schema can take 90 s to compile, and not every model has it.
"""

from typing import Any

from emaos.base.encoding import to_json
from emaos.providers.messages import ANSWER, ModelRequest

_KEPT = ("type", "description", "enum", "const", "required", "$ref")


def output_config(request: ModelRequest) -> dict[str, Any] | None:
    last = request.history[-1][1] if request.history else None
    answer = next((tool for tool in request.tools if tool.name == ANSWER), None)
    if not answer or not last or last.calls:
        return None
    try:
        described = {"name": ANSWER, "schema": to_json(_accepted(answer.parameters))}
    except ValueError:
        return None
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": described}}}


def _accepted(schema: Any) -> dict[str, Any]:
    """Without the keywords that Bedrock refuses. The answer is still checked against them all."""
    if not isinstance(schema, dict) or (
        schema.get("type") == "object" and not schema.get("properties")
    ):
        raise ValueError("Bedrock takes only closed objects")
    kept = {key: schema[key] for key in _KEPT if key in schema}
    for key in schema.keys() & {"properties", "$defs"}:
        kept[key] = {name: _accepted(part) for name, part in schema[key].items()}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [_accepted(choice) for choice in choices]
    if "items" in schema:
        kept |= {"items": _accepted(schema["items"]), "minItems": min(1, schema.get("minItems", 0))}
    return kept | {"additionalProperties": False} if "properties" in kept else kept
