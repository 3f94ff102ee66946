"""Checking values against JSON Schema."""

from itertools import islice
from typing import Any

from emaos.base.encoding import clip


def violations(value: Any, schema: dict[str, Any], name: str = "$") -> list[str]:
    """Where and how the value breaks the schema."""
    from jsonschema import Draft202012Validator as Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry, because the default one would fetch a remote "$ref".
    validator = Validator(schema, registry=Registry(), format_checker=Validator.FORMAT_CHECKER)
    try:
        errors = list(islice(validator.iter_errors(value), 5))
    except Unresolvable as problem:
        return [f"the schema's $ref '{problem.ref}' is not inside the schema"]
    except BaseException as problem:  # Nothing but the two values is involved, so it would recur.
        if not (isinstance(problem, Exception) or _is_too_deep(problem)):
            raise
        return [f"{name} cannot be checked against the schema: {_cause(problem)}"]
    return [f"{name}{error.json_path[1:]}: {_shorten(error.message)}" for error in errors]


def _is_too_deep(problem: BaseException) -> bool:
    # Where the limit is reached inside rpds, jsonschema's Rust maps, it comes as a panic.
    return isinstance(problem, RecursionError) or type(problem).__name__ == "PanicException"


def _cause(problem: BaseException) -> str:
    return "it nests too deeply" if _is_too_deep(problem) else _shorten(str(problem))


def _shorten(message: str) -> str:
    # The offending value comes first and the reason last.
    return message if len(message) < 400 else clip(message, 200) + message[-200:]


def schema_error(schema: Any) -> str | None:
    """Why this is not a JSON Schema, if it is not."""
    from jsonschema import Draft202012Validator, SchemaError

    from emaos.spec.schema_references import bad_reference

    if not isinstance(schema, dict):
        return "it is not an object"
    try:
        Draft202012Validator.check_schema(schema)
        return bad_reference(schema)
    except SchemaError as error:
        return f"{error.json_path}: {_shorten(error.message)}"
    except Exception as problem:  # Such as a pattern that overflows `re`.
        return _cause(problem)


def with_defaults(value: Any, schema: dict[str, Any]) -> Any:
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {}).items()
    defaults = {k: p["default"] for k, p in properties if isinstance(p, dict) and "default" in p}
    return {**defaults, **value}


def object_of(**fields: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with these required fields, whose references still resolve."""
    shared = {name: part for f in fields.values() for name, part in f.get("$defs", {}).items()}
    properties = {name: {k: v for k, v in f.items() if k != "$defs"} for name, f in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {**schema, "$defs": shared} if shared else schema
