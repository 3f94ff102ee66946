"""A YAML file read into a model, with errors that point at the line."""

from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from emaos.base.encoding import clip, to_text
from emaos.base.errors import UserError, suggest
from emaos.documents import decode
from emaos.spec.format import NAME_PATTERN, Location
from emaos.spec.marks import mistyped
from emaos.spec.yaml_values import BadValue, Constructor

MAX_BYTES = 2_000_000
MAX_VALUES = 500_000
MAX_NESTING = 100

M = TypeVar("M", bound=BaseModel)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        self._values = count()
        try:
            if path.stat().st_size > MAX_BYTES:
                raise self._whole("the file is over 2 MB", "pass large values as input or files")
            yaml = YAML()
            yaml.max_depth, yaml.Constructor = MAX_NESTING, Constructor
            self._tree = yaml.load(path.read_bytes())
            self.data = self._plain(self._tree)
        except OSError as problem:
            raise self._whole(str(problem.strerror), "check the path") from problem
        except (MaxDepthExceededError, RecursionError) as problem:
            raise self._whole("it nests too deeply", "flatten it") from problem
        except BadValue as bad:
            raise UserError(bad.cause, fix=bad.fix, place=f"{self.name}:{bad.line + 1}") from bad
        except MarkedYAMLError as problem:
            raise self._malformed(problem) from problem
        except UserError:
            raise
        except Exception as problem:  # ruamel fails with plain errors on odd tags and escapes.
            cause = "not valid YAML: " + str(problem).partition("\n")[0]
            raise self._whole(cause, "save it as plain YAML in UTF-8") from problem

    def parse(self, model: type[M], **defaults: Any) -> M:
        if not isinstance(self.data or {}, dict):
            keys = ", ".join(list(model.model_fields)[:8])
            raise self.error((), "the file is not a set of 'key: value' lines", f"use {keys}")
        try:
            return model.model_validate({**defaults, **(self.data or {})})
        except ValidationError as invalid:
            # A misspelt key also makes the right one "missing"; the spelling is the cause.
            first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise self._explain(first, model) from invalid

    def error(self, where: Location, cause: str, fix: str) -> UserError:
        node, line, step = self._tree, 0, ""
        for key in where:
            if isinstance(node, dict) and key in node:
                line = (node.lc.data or {}).get(key, [line])[0]  # type: ignore[attr-defined]
            elif isinstance(node, list) and isinstance(key, int) and key < len(node):
                line = node.lc.item(key)[0]  # type: ignore[attr-defined]
            else:
                break
            node = node[key]
            if isinstance(key, int) and isinstance(node, dict) and "id" in node:
                step = f"step '{node['id']}': "
        return UserError(step + cause, fix=fix, place=f"{self.name}:{line + 1}")

    def _whole(self, cause: str, fix: str) -> UserError:
        return UserError(cause, fix=fix, place=self.name)

    def _malformed(self, problem: MarkedYAMLError) -> UserError:
        mark = problem.problem_mark or problem.context_mark
        cause = clip(str(problem.problem), 200)
        if "duplicate key" in cause:
            fix = "keep one of the two"
        elif "'\\t'" in cause:
            fix = "indent with spaces, not tabs"
        elif mistake := mistyped(self._line(mark.line).replace("${{", "")):
            cause, fix = mistake.cause, f"put quotes around the value, and {mistake.fix}"
        else:
            fix = "check the indentation, and put quotes around text that holds ': ' or '${{'"
        return UserError(f"not valid YAML: {cause}", fix=fix, place=f"{self.name}:{mark.line + 1}")

    def _line(self, index: int) -> str:
        return "".join(decode(self.path.read_bytes())[0].splitlines()[index : index + 1])

    def _plain(self, node: Any) -> Any:
        if next(self._values) > MAX_VALUES:
            raise self._whole(f"its aliases expand to over {MAX_VALUES:,} values", "use fewer")
        if isinstance(node, dict):
            return {str(key): self._plain(value) for key, value in node.items()}
        if isinstance(node, list):
            return [self._plain(value) for value in node]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        if isinstance(node, date):
            return node.isoformat()
        for kind in (str, int, float):
            if isinstance(node, kind):
                return kind(node)
        if node is not None:
            raise self._whole(f"YAML tags are not supported ({clip(str(node), 60)})", "remove it")
        return None

    def _explain(self, error: ErrorDetails, model: type[BaseModel]) -> UserError:
        where, kind = error["loc"], error["type"]
        keys = [key for key in where if isinstance(key, str) and key.isidentifier()]
        key = next((key for key in reversed(keys) if key not in ("str", "bool")), "")
        if kind == "extra_forbidden":
            fix = suggest(where[-1], _keys_at(model, where[:-1]))
            return self.error(where, f"unknown key '{where[-1]}'", fix)
        if kind == "missing":
            return self.error(where, f"'{key}' is missing", f"add '{key}:'")
        if kind == "value_error":
            return self.error(where, str(error["ctx"]["error"]), "`emaos schema` lists every key")
        given = clip(to_text(error["input"]), 60)
        fix = error["msg"].replace("Input should", "it should")
        if NAME_PATTERN in fix:
            fix = "use up to 64 letters, digits, '-' and '_'"
        elif kind == "model_type":
            fix = "it should be a set of 'key: value' lines"
        return self.error(where, f"'{key}' cannot be '{given}'", fix)


def _keys_at(model: type[BaseModel], where: Location) -> list[str]:
    for key in where:
        if (field := model.model_fields.get(str(key))) and (inner := _model_in(field.annotation)):
            model = inner
            model.model_rebuild()
    return [field.serialization_alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
