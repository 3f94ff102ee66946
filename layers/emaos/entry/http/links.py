"""Presigned URLs, which carry what is too large for a request or a response."""

from typing import Any

from emaos.base.deployment import Deployment
from emaos.service import Service

SECONDS = 900


def to_put(deployment: Deployment, key: str, size: int | None) -> str:
    return _signed(deployment, "put_object", Key=key, **({"ContentLength": size} if size else {}))


def to_get(service: Service, sha256: str) -> str:
    """Always a download, so that no browser runs what a document holds."""
    key = service.blobs.prefix + sha256
    return _signed(
        service.deployment, "get_object", Key=key, ResponseContentDisposition="attachment"
    )


def _signed(deployment: Deployment, operation: str, **request: Any) -> str:
    return deployment.presigned(operation, SECONDS, **request)
