"""Builds values from YAML's nodes, refusing those that would not stay as they were written."""

from typing import Any

from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from emaos.base.encoding import clip, join_surrogates, why_not_json
from emaos.spec.marks import mistyped

_NULL = "tag:yaml.org,2002:null"
_AS_TEXT = "put quotes around it, if it is text"


class BadValue(Exception):
    def __init__(self, node: Node, cause: str, fix: str) -> None:
        self.line, self.cause, self.fix = node.start_mark.line, cause, fix


class Constructor(RoundTripConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, ScalarNode):
            return self._scalar(node)
        for key, value in node.value if isinstance(node, MappingNode) else []:
            _check_entry(node, key, value)
        return super().construct_object(node, deep)

    def _scalar(self, node: ScalarNode) -> Any:
        node.value = join_surrogates(node.value)
        shown = repr(clip(node.value, 60))
        try:
            value = super().construct_object(node)
        except (YAMLError, RecursionError):
            raise
        except Exception as problem:  # ruamel's patterns match more than its converters take.
            kind = str(node.tag).rpartition(":")[2]
            raise BadValue(node, f"{shown} is not a valid {kind}", _AS_TEXT) from problem
        if isinstance(value, str | int | float) and (reason := why_not_json(value)):
            raise BadValue(node, f"{shown} {reason[0]}", reason[1])
        return value


def _check_entry(mapping: MappingNode, key: Node, value: Node) -> None:
    """Without quotes, YAML reads `{{ x }}` and `{x}` as mappings."""
    if isinstance(key, MappingNode):
        fix = 'write "${{ … }}" for an expression, and put quotes around text'
        raise BadValue(key, "'{{ … }}' is not an expression, and YAML reads it as a key", fix)
    if not isinstance(key, ScalarNode):
        raise BadValue(key, "a list cannot be a key", _AS_TEXT)
    is_bare = mapping.flow_style and len(mapping.value) == 1 and value.tag == _NULL
    if is_bare and not value.value and (mistake := mistyped(f"{{{key.value}}}")):
        raise BadValue(key, mistake.cause, mistake.fix)
