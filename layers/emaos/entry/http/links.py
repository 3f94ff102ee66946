"""Presigned URLs, which carry what is too large for a request or a response."""

from emaos.service import Service

SECONDS = 900


def to_get(service: Service, sha256: str) -> str:
    """Always a download, so that no browser runs what a document holds."""
    request = {"Key": service.blobs.prefix + sha256, "ResponseContentDisposition": "attachment"}
    return service.deployment.presigned("get_object", SECONDS, **request)
