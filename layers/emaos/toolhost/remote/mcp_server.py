"""The tools of a remote MCP server, each named SERVER_TOOL."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from emaos.base.errors import UserError
from emaos.spec.catalog import ToolSpec, Traits
from emaos.spec.settings import Declaration
from emaos.toolhost.context import ToolContext
from emaos.toolhost.declare import OutcomeUnknown, ToolError
from emaos.toolhost.sending import NotSent

_TELLS_CRASHES_APART = "2026-07-28"
"""From this version of the protocol on, the Python SDK gives only a ToolError's own text."""


def specs(server: str, declaration: Declaration) -> list[ToolSpec]:
    # Listing happens on the author's machine, which need not reach the stack's secrets.
    variable = "MCP_TOKEN_" + re.sub(r"\W", "_", server).upper()

    async def listing() -> dict[str, Any]:
        async with _connected(declaration, os.environ.get(variable)) as client:
            return await _listed(server, client)

    try:
        found = asyncio.run(listing())
    except Exception as problem:
        cause = f"MCP server '{server}' did not list its tools: {_innermost(problem)!r}"
        token = f", and that {variable} holds its token" if declaration.secret else ""
        raise UserError(cause, fix=f"check that {declaration.mcp} is up{token}") from problem
    offered = [tool.name for tool in found.values()]
    named = {*declaration.read_only, *declaration.approval, *declaration.trust_errors}
    for name in sorted(named - set(offered)):
        fix = f"it has {', '.join(offered)}"
        raise UserError(f"MCP server '{server}' has no tool '{name}'", fix=fix)
    return [
        ToolSpec(
            name=name,
            description=tool.description or tool.name,
            parameters=tool.input_schema,
            source="server",
            **ServerTool(server, declaration, name).traits.model_dump(),
        )
        for name, tool in found.items()
    ]


@dataclass
class ServerTool:
    server: str
    declaration: Declaration
    name: str

    @property
    def traits(self) -> Traits:
        """The server's own hints are not trusted."""
        declared = self.declaration
        read_only, approval = map(self._is_among, (declared.read_only, declared.approval))
        return Traits(read_only=read_only, approval=approval, timeout=declared.timeout)

    def _is_among(self, tools: list[str]) -> bool:
        return any(_name(self.server, tool) == self.name for tool in tools)

    def validated(self, arguments: dict[str, Any]) -> None:
        """Only the server knows."""

    def call(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        declared, version = self.declaration, None
        token = context.secret(declared.secret) if declared.secret else None

        async def calling() -> Any:
            nonlocal version
            async with _connected(declared, token) as client:
                if tool := (await _listed(self.server, client)).get(self.name):
                    version = client.protocol_version
                    return await client.call_tool(tool.name, arguments)
            return None

        try:
            result = asyncio.run(calling())
        except Exception as problem:
            message = f"MCP server '{self.server}' failed: {_innermost(problem)!r}"
            raise (OutcomeUnknown if version else NotSent)(message) from problem
        if result is None:
            raise ToolError(f"the server no longer has {self.name}")
        text = "\n".join(getattr(block, "text", f"[{block.type}]") for block in result.content)
        if result.is_error:
            raise (ToolError if self._did_nothing(text, str(version)) else OutcomeUnknown)(text)
        return _value(result, text)

    def _did_nothing(self, error: str, version: str) -> bool:
        """Most servers report a crash halfway through just as they do a refusal."""
        is_tool_error = re.match(r"Error executing tool \S+: (?!Error executing tool)", error)
        is_trusted = self._is_among(self.declaration.read_only + self.declaration.trust_errors)
        return is_trusted or bool(is_tool_error and version >= _TELLS_CRASHES_APART)


def _value(result: Any, text: str) -> Any:
    structured = result.structured_content
    if isinstance(structured, dict) and structured.keys() == {"result"}:  # A wrapped scalar.
        return structured["result"]
    return text if structured is None else structured


@asynccontextmanager
async def _connected(declaration: Declaration, token: str | None) -> AsyncIterator[Any]:
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=declaration.timeout) as http,
        Client(streamable_http_client(str(declaration.mcp), http_client=http)) as client,
    ):
        yield client


async def _listed(server: str, client: Any) -> dict[str, Any]:
    """Under names that Bedrock accepts."""
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return {_name(server, tool.name): tool for tool in tools}


def _name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}")[:64]


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
