"""Making a value that fits a JSON Schema."""

import math
import uuid
from typing import Any

Json = dict[str, Any]

FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "email": "a@example.com",
    "uri": "https://example.com/",
    "uuid": str(uuid.UUID(int=0, version=4)),
}


class _Instance:
    """Builds the smallest instance of a schema; its first free string carries `text`.

    When `eager`, optional parts are filled too, until the text has found a place.
    """

    def __init__(self, root: Json, text: str, eager: bool) -> None:
        self.root, self.text, self.eager = root, text, eager

    def build(self, schema: Any, depth: int = 0) -> Any:
        if not isinstance(schema, dict):
            return None
        eager = self.eager and bool(self.text) and depth < 6
        rest = {k: v for k, v in schema.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")}
        if "$ref" in schema:
            target = self.root
            for part in schema["$ref"].split("/")[1:]:
                target = target[part]
            return self.build({**target, **rest}, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            option = min(options, key=lambda o: (o.get("type") == "null") == eager)
            return self.build({**option, **rest}, depth)
        if "const" in schema or "enum" in schema:
            return schema["const"] if "const" in schema else schema["enum"][0]
        kind = schema.get("type", "object" if "properties" in schema else "string")
        if isinstance(kind, list):
            kind = min(kind, key=lambda k: (k == "null") == eager)
        if kind == "object":
            properties = schema.get("properties", {})
            names = dict.fromkeys([*properties, *schema.get("required", [])])
            return {
                name: self.build(properties.get(name, {}), depth + 1)
                for name in names
                if name in schema.get("required", []) or (eager and self.text)
            }
        if kind == "array":
            count = min(max(schema.get("minItems", 0), eager), schema.get("maxItems", math.inf))
            items = schema.get("prefixItems") or [schema.get("items", {})] * count
            return [self.build(item, depth + 1) for item in items]
        if kind in ("integer", "number"):
            return self._number(schema, whole=kind == "integer")
        return self._string(schema) if kind == "string" else {"boolean": True}.get(kind)

    def _string(self, schema: Json) -> str:
        if "format" in schema or "pattern" in schema:
            return str(schema.get("examples", [FORMATS.get(schema.get("format", ""), "x")])[0])
        value, self.text = self.text or "x", ""
        return value.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]

    @staticmethod
    def _number(schema: Json, whole: bool) -> float:
        gap = 1 if whole else 1e-6
        low = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf) + gap)
        high = schema.get("maximum", schema.get("exclusiveMaximum", math.inf) - gap)
        value: float = min(max(1, low), high)
        return math.ceil(value) if whole else value


def instance(schema: Json, text: str, overrides: Json) -> Any:
    lean = _Instance(schema, text, eager=False)
    value = lean.build(schema)
    if lean.text and not overrides:
        value = _Instance(schema, text, eager=True).build(schema)
    return _merge(value, overrides) if overrides else value


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}
