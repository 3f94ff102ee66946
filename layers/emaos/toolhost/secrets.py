"""Secrets for tools, and keeping them out of everything that a tool gives back or prints."""

import base64
import contextlib
import json
import re
import sys
from typing import Any, TextIO
from urllib.parse import quote, quote_plus

from emaos.base.deployment import Deployment
from emaos.base.errors import NotFound, UserError

MASK = "[secret]"
SHORTEST_PART = 8

_spellings: set[str] = set()


def _secret_id(deployment: Deployment, tenant: str | None, name: str) -> str:
    # A slash would let one tenant's call name another tenant's secret.
    if not re.fullmatch(r"[\w+=.@-]+", name, re.ASCII):
        raise UserError(f"'{name}' cannot be a secret's name", fix="use letters, digits and _+=.@-")
    return "/".join(filter(None, (deployment.resources.name, tenant, name)))


def read(deployment: Deployment, tenant: str, name: str) -> str:
    client = deployment.client("secretsmanager")
    for owner in (tenant, None):
        secret_id = _secret_id(deployment, owner, name)
        with contextlib.suppress(client.exceptions.ResourceNotFoundException):
            return conceal(client.get_secret_value(SecretId=secret_id)["SecretString"])
    raise NotFound(f"there is no secret '{secret_id}'", fix=f"create it with `emaos secret {name}`")


def write(deployment: Deployment, tenant: str | None, name: str, value: str) -> str:
    client, secret_id = deployment.client("secretsmanager"), _secret_id(deployment, tenant, name)
    try:
        client.create_secret(Name=secret_id, SecretString=value)
    except client.exceptions.ResourceExistsException:
        client.put_secret_value(SecretId=secret_id, SecretString=value)
    return secret_id


def conceal(secret: str) -> str:
    """From now on, mask this value wherever it would leave the process."""
    parts = [secret]
    with contextlib.suppress(ValueError, AttributeError):
        fields = json.loads(secret).values()
        parts += [v for v in fields if isinstance(v, str) and len(v) >= SHORTEST_PART]
    for part in filter(None, parts):
        encoded = base64.b64encode(part.encode()).decode()
        _spellings.update([part, repr(part)[1:-1], json.dumps(part)[1:-1], encoded])
        _spellings.update([quote(part, safe=""), quote_plus(part)])
    return secret


def redact(value: Any) -> Any:
    if not _spellings:
        return value
    if isinstance(value, str):
        for spelling in sorted(_spellings.copy(), key=len, reverse=True):
            value = value.replace(spelling, MASK)
        return value
    if isinstance(value, dict):
        return {redact(key): redact(part) for key, part in value.items()}
    return [redact(part) for part in value] if isinstance(value, list) else value


class _Redacting:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(redact(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def redact_output() -> None:
    """Mask secrets in whatever tools print or log."""
    import logging

    sys.stdout, sys.stderr = _Redacting(sys.stdout), _Redacting(sys.stderr)
    for handler in logging.getLogger().handlers:  # Lambda's own writes past sys.stdout.
        handler.addFilter(_redact_record)


def _redact_record(record: Any) -> bool:
    import traceback

    trace = "".join(traceback.format_exception(*record.exc_info)) if record.exc_info else ""
    record.msg = redact(f"{record.getMessage()}\n{trace}".rstrip())
    record.args = record.exc_info = None
    return True
