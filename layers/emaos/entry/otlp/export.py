"""Sends a finished run's tree to an OTLP receiver, as protobuf over HTTP."""

from collections.abc import Iterable, Iterator
from typing import Any

import urllib3
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from emaos.base.encoding import clip, digest
from emaos.base.xray import trace_id
from emaos.spec.settings import Otlp
from emaos.store.run_store import RunStore
from emaos.toolhost import secrets

REQUEST_BYTES = 1_000_000
TEXT_LENGTH = 100_000
_FIELDS = {bool: "bool_value", int: "int_value", float: "double_value"}
_RETRY = urllib3.Retry(
    4, backoff_factor=0.5, status_forcelist=(429, 502, 503, 504), allowed_methods=None
)


def export(store: RunStore, settings: Otlp) -> None:
    """Ids follow from the run, so a receiver can tell a repeat, as after a resume."""
    run = store.find_run()
    if not run:
        return
    trace = bytes.fromhex((trace_id(run.trace) or digest(store.pk)).replace("-", "")[-32:])
    headers = {**_headers(store, settings), "Content-Type": "application/x-protobuf"}
    url = settings.endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    spans = (_encoded(trace, span) for span in tree.spans(store, prompts=settings.prompts))
    for batch in _batches(spans):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.extend(
            _attributes({"service.name": store.deployment.resources.name})
        )
        resource.scope_spans.add(scope={"name": "emaos"}, spans=batch)
        body = request.SerializeToString()
        answer = urllib3.request(
            "POST", url, body=body, headers=headers, retries=_RETRY, redirect=False, timeout=30
        )
        if answer.status >= 300:
            raise ConnectionError(f"{url} answered {answer.status}; check 'otlp:' in emaos.yaml")


def _headers(store: RunStore, settings: Otlp) -> dict[str, str]:
    if not settings.secret:
        return {}
    text = secrets.read(store.deployment, store.tenant, settings.secret)
    pairs = [pair.strip().partition("=") for pair in text.split(",")]
    if not all(name.replace("-", "_").isidentifier() and v.isprintable() for name, _, v in pairs):
        # The HTTP library's own complaint would put the value in the log.
        raise ValueError(f"secret '{settings.secret}' must read NAME=VALUE,NAME=VALUE")
    return {name: value for name, _, value in pairs}


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + span.ByteSize() > REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += span.ByteSize()
    yield batch


def _encoded(trace: bytes, span: tree.Span) -> Span:
    def span_id(key: str) -> bytes:
        return bytes.fromhex(digest(trace.hex(), key)[:16])

    is_remote = span.attributes.get(tree.OPERATION) == "chat"
    return Span(
        trace_id=trace,
        span_id=span_id(span.key),
        parent_span_id=span_id(span.parent) if span.parent else b"",
        name=span.name,
        kind=Span.SPAN_KIND_CLIENT if is_remote else Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=int(span.start * 1e9),
        end_time_unix_nano=int(span.end * 1e9),
        attributes=_attributes({**span.attributes, "error.type": span.error}),
        status=Status(code=Status.STATUS_CODE_ERROR, message=span.error) if span.error else None,
    )


def _attributes(values: dict[str, Any]) -> Iterator[KeyValue]:
    for key, value in values.items():
        if isinstance(value, str):
            yield KeyValue(key=key, value=AnyValue(string_value=clip(value, TEXT_LENGTH)))
        elif value is not None:
            yield KeyValue(key=key, value=AnyValue(**{_FIELDS[type(value)]: value}))
