"""Form fields for JSON values: a workflow's input, a corrected value, a document's fields."""

import json
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData

from emaos.base.encoding import why_not_json
from emaos.base.errors import UserError

from .text import label, plain

WHOLE = "value"


@dataclass
class Field:
    name: str
    schema: dict[str, Any]
    value: Any = None
    is_required: bool = False

    @property
    def control(self) -> str:
        return f"field:{self.name}"

    @property
    def title(self) -> str:
        return str(self.schema.get("title") or label(self.name))

    @property
    def _types(self) -> set[str]:
        declared = [
            option.get("type", [])
            for option in [self.schema, *self.schema.get("anyOf", [])]
            if isinstance(option, dict)
        ]
        return {t for types in declared for t in ([types] if isinstance(types, str) else types)}

    @property
    def is_text(self) -> bool:
        """Text is taken as typed. Anything else is typed as JSON."""
        if self._types:
            return self._types - {"null"} == {"string"}
        known = self.choices or [self.value]
        return all(isinstance(value, str | None) for value in known)

    @property
    def is_nested(self) -> bool:
        return bool(self._types & {"array", "object"}) or isinstance(self.value, dict | list)

    @property
    def choices(self) -> list[Any]:
        listed = [True, False] if self._types - {"null"} == {"boolean"} else self.schema.get("enum")
        return [choice for choice in listed or [] if choice is not None]

    def shown(self, value: Any) -> str:
        if value is None:
            return ""
        return plain(value) if self.is_text else json.dumps(value, ensure_ascii=False)

    def read(self, form: FormData) -> Any:
        """An empty control gives None, and one that was left alone the very value that it had."""
        typed, shown = text_of(form, self.control), self.shown(self.value)
        if typed.splitlines() == shown.strip().splitlines():
            return self.value
        if not typed:
            return None
        return typed if self.is_text else from_json(typed, self.title)


def text_of(form: FormData, name: str) -> str:
    return str(form.get(name, "")).replace("\r\n", "\n").strip()


def from_json(typed: str, place: str) -> Any:
    try:
        return json.loads(typed)
    except (ValueError, RecursionError) as problem:
        fix = 'write it as JSON, such as 12.5, ["a", "b"] or {"name": "value"}'
        raise UserError(f"not valid JSON: {problem}", fix=fix, place=place) from problem


def json_or_text(typed: str) -> Any:
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError):
        return typed or None
    return typed if why_not_json(value) else value


def fields_of(schema: dict[str, Any], values: dict[str, Any] | None = None) -> list[Field]:
    """One for each of the values or, without any, for each property of the schema."""
    properties = {
        name: part if isinstance(part, dict) else {}
        for name, part in schema.get("properties", {}).items()
    }
    required = schema.get("required", [])
    if values is None:
        values = dict.fromkeys([*properties, *required])
    return [Field(n, properties.get(n, {}), v, n in required) for n, v in values.items()]


def value_fields(schema: dict[str, Any]) -> list[Field]:
    return fields_of(schema) or [Field(WHOLE, schema)]


def read_value(schema: dict[str, Any], form: FormData) -> Any:
    """What was typed into `value_fields`, or None if nothing was."""
    if not (fields := fields_of(schema)):
        return Field(WHOLE, schema).read(form)
    return filled_in(fields, form) or None


def filled_in(fields: list[Field], form: FormData) -> dict[str, Any]:
    return {field.name: value for field in fields if (value := field.read(form)) is not None}
