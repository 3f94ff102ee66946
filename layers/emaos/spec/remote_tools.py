"""What may stand under `tools:` in emaos.yaml."""

from typing import Self

from pydantic import Field, model_validator

from emaos.spec.format import OneOrMore, Strict


class Declaration(Strict):
    mcp: str | None = Field(None, pattern="^https?://")
    """The address of an MCP server (streamable HTTP)."""
    secret: str | None = None
    """The secret that holds the server's bearer token."""
    read_only: OneOrMore = []
    """The server's tools that have no side effects."""
    approval: OneOrMore = []
    """The server's tools that wait for a person before each call."""

    trust_errors: OneOrMore = []
    """The server's tools whose errors are certain to mean that nothing happened."""
    knowledge_base: str | None = None
    """The id of a Bedrock Knowledge Base."""
    results: int = Field(5, ge=1, le=100)

    hosts: OneOrMore = []
    """Makes a tool that fetches pages from these hosts and no others."""

    description: str = ""
    timeout: float = Field(60, gt=0, le=840)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(map(bool, (self.mcp, self.knowledge_base, self.hosts))) != 1:
            raise ValueError("a tool needs exactly one of mcp, knowledge_base and hosts")
        return self
