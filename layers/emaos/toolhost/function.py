"""A Python function, called with JSON arguments that are checked against its type hints."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from emaos.documents.files import File
from emaos.spec.catalog import CheckSpec, ToolSpec, Traits
from emaos.toolhost.context import ToolContext
from emaos.toolhost.declare import TRAITS, ToolError


class Tool(Protocol):
    @property
    def traits(self) -> Traits: ...

    def validated(self, arguments: dict[str, Any]) -> dict[str, Any] | None: ...

    def call(self, arguments: dict[str, Any], context: ToolContext) -> Any: ...


class BadArguments(ToolError):
    """The function was not called."""


class Function:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name, self._function = name, function
        hints = get_type_hints(function, include_extras=True)
        self._contexts: list[str] = []
        self._fields: dict[str, tuple[Any, Any]] = {}
        for key, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(key, Any)
            if _mentions(hint, ToolContext):
                self._contexts.append(key)
            elif parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                required = parameter.default is parameter.empty
                self._fields[key] = (hint, ... if required else parameter.default)

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        # Under aliases, since a parameter may be called "json" or "schema", as pydantic's own are.
        fields: dict[str, Any] = {
            f"field_{key}": (hint, Field(default, alias=key))
            for key, (hint, default) in self._fields.items()
        }
        return create_model(self._name, __config__=ConfigDict(extra="forbid"), **fields)

    @property
    def _file_parameters(self) -> list[str]:
        return [key for key, (hint, _) in self._fields.items() if _mentions(hint, File)]

    @property
    def traits(self) -> Traits:
        traits: Traits = getattr(self._function, TRAITS)
        return traits

    @property
    def spec(self) -> ToolSpec:
        schema = self._arguments.model_json_schema()
        for titled in (schema, *schema["properties"].values()):
            titled.pop("title", None)
        return ToolSpec(
            **self.traits.model_dump(),
            name=self._name,
            description=inspect.getdoc(self._function) or self._name,
            parameters=schema,
            file_parameters=self._file_parameters,
        )

    @property
    def check_spec(self) -> CheckSpec:
        return CheckSpec(parameters=list(self._fields), file_parameters=self._file_parameters)

    def validated(self, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """As the function would get them, less defaults, which may be new each time."""
        try:
            checked = self._arguments.model_validate(arguments)
        except ValidationError:
            return None
        given = checked.model_dump(exclude_defaults=True, exclude_unset=True, warnings=False)
        return {key.removeprefix("field_"): value for key, value in given.items()}

    def call(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        try:
            checked = self._arguments.model_validate(arguments)
        except ValidationError as invalid:
            raise BadArguments("; ".join(explain(invalid))) from invalid
        values = {key: getattr(checked, f"field_{key}") for key in self._fields}
        result = self._function(**values, **dict.fromkeys(self._contexts, context))
        return asyncio.run(result) if inspect.iscoroutine(result) else result


def explain(invalid: ValidationError) -> list[str]:
    return [f"{'.'.join(map(str, e['loc'])) or 'value'}: {e['msg']}" for e in invalid.errors()[:10]]


def _mentions(hint: Any, kind: type) -> bool:
    return hint is kind or any(_mentions(part, kind) for part in get_args(hint))
