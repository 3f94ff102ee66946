"""emaos: multi-agent workflows that a team can trust in production."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emaos.base.errors import UserError
    from emaos.client import Client
    from emaos.documents.files import File
    from emaos.toolhost.context import ToolContext
    from emaos.toolhost.declare import OutcomeUnknown, Partial, Suspend, ToolError, tool

__all__ = [
    "Client",
    "File",
    "OutcomeUnknown",
    "Partial",
    "Suspend",
    "ToolContext",
    "ToolError",
    "UserError",
    "tool",
]

_HOMES = {
    "Client": "client",
    "File": "documents.files",
    "ToolContext": "toolhost.context",
    "UserError": "base.errors",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that `emaos --help` and each handler load only what they need.
    if name not in __all__:
        raise AttributeError(f"module 'emaos' has no attribute '{name}'")
    return getattr(import_module(f"emaos.{_HOMES.get(name, 'toolhost.declare')}"), name)
