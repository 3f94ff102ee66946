"""Bedrock checks prompts and replies against a guardrail, but not what tools take and give."""

from typing import Literal

from emaos.spec.models import Guardrail


def blocks(guardrail: Guardrail, text: str, source: Literal["INPUT", "OUTPUT"]) -> bool:
    from emaos.providers.bedrock import client

    content = [{"text": {"text": text}}]
    verdict = client().apply_guardrail(**guardrail.for_bedrock, source=source, content=content)
    return bool(verdict["action"] == "GUARDRAIL_INTERVENED")
