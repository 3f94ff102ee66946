"""Making tools of what emaos.yaml declares."""

from emaos.spec.catalog import ToolSpec
from emaos.spec.settings import Declaration
from emaos.toolhost.function import Function, Tool
from emaos.toolhost.remote import knowledge_base, mcp_server, web


def specs_of(name: str, declaration: Declaration) -> list[ToolSpec]:
    if declaration.mcp:
        return mcp_server.specs(name, declaration)
    spec = _function(name, declaration).spec
    spec.description = f"{declaration.description} {spec.description}".strip()
    return [spec]


def declaration_of(
    name: str, declarations: dict[str, Declaration]
) -> tuple[str, Declaration] | None:
    if name in declarations and not declarations[name].mcp:
        return name, declarations[name]
    servers = [key for key, d in declarations.items() if d.mcp and name.startswith(f"{key}_")]
    server = max(servers, key=len, default=None)
    return (server, declarations[server]) if server else None


def tool_named(name: str, declarations: dict[str, Declaration]) -> Tool | None:
    if not (found := declaration_of(name, declarations)):
        return None
    return mcp_server.ServerTool(*found, name) if found[1].mcp else _function(*found)


def _function(name: str, declaration: Declaration) -> Function:
    module = knowledge_base if declaration.knowledge_base else web
    return Function(name, module.tool_for(declaration))
