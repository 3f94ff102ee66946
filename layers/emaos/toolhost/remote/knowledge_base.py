"""A Bedrock Knowledge Base as a retrieval tool."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import boto3
from pydantic import Field

from emaos.spec.settings import Declaration
from emaos.toolhost.declare import tool


@cache
def _client() -> Any:
    return boto3.Session().client("bedrock-agent-runtime")


def tool_for(declaration: Declaration) -> Callable[..., Any]:
    @tool(read_only=True, timeout=declaration.timeout)
    def search(query: Annotated[str, Field(min_length=1, max_length=20_000)]) -> list[Any]:
        """Search the knowledge base. Cite the source of each passage that you use."""
        search = {"vectorSearchConfiguration": {"numberOfResults": declaration.results}}
        found = _client().retrieve(
            knowledgeBaseId=declaration.knowledge_base,
            retrievalQuery={"text": query},
            retrievalConfiguration=search,
        )
        return [_cited(result) for result in found["retrievalResults"]]

    return search


def _cited(result: dict[str, Any]) -> dict[str, Any]:
    # Each kind of data source names its location differently, with one field inside.
    places = [place for place in result.get("location", {}).values() if isinstance(place, dict)]
    return {
        "text": result["content"].get("text") or result["content"].get("row"),
        "source": next((value for place in places for value in place.values()), None),
        "page": result.get("metadata", {}).get("x-amz-bedrock-kb-document-page-number"),
        "score": result.get("score"),
    }
