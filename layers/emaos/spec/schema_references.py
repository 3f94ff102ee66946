"""The references inside a JSON Schema, which its metaschema does not follow."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from emaos.spec.dependencies import find_cycle


def bad_reference(schema: dict[str, Any]) -> str | None:
    """Why checking a value would fail or never end. Raises SchemaError for a wrong target."""
    metaschemas = {id(METASCHEMAS.contents(uri)) for uri in METASCHEMAS}
    root = METASCHEMAS.resolver_with_root(DRAFT202012.create_resource(schema))
    unvisited = [(schema, root)]
    same_value: dict[int, list[int]] = {}
    """For each subschema, those that it applies to the very value that it checks."""
    names: dict[int, str] = {}
    while unvisited:
        part, resolver = unvisited.pop()
        if not isinstance(part, dict) or id(part) in same_value or id(part) in metaschemas:
            continue
        same_value[id(part)] = [id(inner) for inner in _in_place(part)]
        for inner in map(DRAFT202012.create_resource, DRAFT202012.subresources_of(part)):
            unvisited.append((inner.contents, resolver.in_subresource(inner)))
        for reference in (part[key] for key in ("$ref", "$dynamicRef") if key in part):
            try:
                target = resolver.lookup(reference)
            except (Unresolvable, TypeError, ValueError):
                return f"$ref '{reference}' is not inside the schema"
            if id(target.contents) not in names and id(target.contents) not in metaschemas:
                Draft202012Validator.check_schema(target.contents)
            names[id(target.contents)] = reference
            same_value[id(part)].append(id(target.contents))
            unvisited.append((target.contents, target.resolver))
    for name in (names[part] for part in find_cycle(same_value) or [] if part in names):
        return f"$ref '{name}' leads back to itself without going into a property or an item"
    return None


def _in_place(schema: dict[str, Any]) -> Iterator[Any]:
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from schema.get(keyword, [])
    yield from (schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema)
    yield from schema.get("dependentSchemas", {}).values()
