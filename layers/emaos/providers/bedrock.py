"""Models on Bedrock, through langchain-aws."""

import base64
import json
import os
import warnings
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import (
    ClientError,
    ConnectionError,
    NoCredentialsError,
    ParamValidationError,
)
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from emaos.providers import native
from emaos.providers.attachments import RequestFiles
from emaos.providers.messages import (
    ANSWER,
    Call,
    Message,
    ModelRequest,
    ModelUnavailable,
    NotServed,
    Reply,
    Throttled,
    Unreachable,
)
from emaos.providers.tokens import (
    CALL_SECONDS,
    TOOL_OVERHEAD,
    Prepared,
    size_of,
    tokens_at_most,
    tokens_of,
)
from emaos.spec.models import Model

SHORTEST_CACHED = 512
_THROTTLED = ("ThrottlingException", "ModelNotReadyException")
_UNAVAILABLE = ("InternalServerException", "ServiceUnavailableException", "ModelErrorException")
_ADVICE = {
    "AccessDeniedException": "; `emaos doctor` checks the account's access to each model",
    "ResourceNotFoundException": "; check the model's id, and that this region has it",
}

warnings.filterwarnings("ignore", message="Model .* does not support temperature")


@cache
def client(service: str = "bedrock-runtime") -> Any:
    """One try and a long wait: the SDK's own retries would be billed and never booked."""
    config = Config(connect_timeout=5, read_timeout=CALL_SECONDS, retries={"total_max_attempts": 1})
    session: Any = boto3.Session(**json.loads(os.environ.get("EMAOS_BEDROCK_CREDENTIALS", "{}")))
    return session.client(service, config=config)


@cache
def _chat(model_id: str) -> ChatBedrockConverse:
    # The control-plane client is only for application inference profiles, and is slow to make.
    provider = {"provider": "anthropic"} if model_id.startswith("arn:") else {}
    options: dict[str, Any] = {"client": client(), "bedrock_client": client(), **provider}
    return ChatBedrockConverse(model_id=model_id, disable_streaming=True, **options)


def prepare(model: Model, request: ModelRequest) -> Prepared:
    attachments = RequestFiles()
    messages: list[BaseMessage] = []
    if request.system.strip():
        prefix = len(request.system) + sum(len(str(tool)) for tool in request.tools)
        point = _cache_point(model, prefix // 4) if request.shares_prefix else []
        messages.append(SystemMessage([{"type": "text", "text": request.system}, *point]))
    for message, reply in request.history:
        messages += [*_told(message, attachments)[0], _said(reply)]
    newest, size = _told(request.message, attachments)
    before = request.history[-1][1].tokens.input if request.history else len(request.system) // 4
    if request.may_go_on and (point := _cache_point(model, before + size // 4)):
        newest.append(HumanMessage(point))
    chat = _chat(model.id)
    options = _options(chat, request)
    held_to = None if "tool_choice" in options else native.output_config(request)

    def invoke(**more: Any) -> Reply:
        try:
            return _reply(chat.invoke([*messages, *newest], **options, **more))
        except Exception as error:
            raise classified(error, model) from error

    def send() -> Reply:
        try:
            return invoke(output_config=held_to) if held_to else invoke()
        except NotServed as refusal:
            if not held_to or type(refusal) is not NotServed:
                raise
            return invoke()

    schema_size = size_of(str(held_to)) + TOOL_OVERHEAD if held_to else 0
    return Prepared(tokens_at_most(request, size + schema_size), send)


def _cache_point(model: Model, tokens: int) -> list[Any]:
    """Writing to the cache costs extra, so a point goes only where it is likely to be read."""
    is_useful = model.price.cache_read is not None and tokens >= SHORTEST_CACHED
    return [{"cachePoint": {"type": "default"}}] if is_useful else []


def _options(chat: ChatBedrockConverse, request: ModelRequest) -> dict[str, Any]:
    options: dict[str, Any] = {"max_tokens": request.max_tokens, "temperature": request.temperature}
    if request.effort:
        options["reasoning_effort"] = request.effort
    if request.guardrail:
        guardrail = request.guardrail
        options["guardrail_config"] = {
            "guardrailIdentifier": guardrail.id,
            "guardrailVersion": guardrail.version,
        }
    if request.tools:
        specs = [
            {"name": t.name, "description": t.description, "inputSchema": {"json": t.parameters}}
            for t in request.tools
        ]
        options["tools"] = [{"toolSpec": spec} for spec in specs]
        # Some models refuse a forced choice, and the others do not think under one.
        allowed = () if request.effort else chat.supports_tool_choice_values or ()
        if request.must_answer_by_tool and len(specs) == 1 and "tool" in allowed:
            options["tool_choice"] = ANSWER
        elif request.must_answer_by_tool and "any" in allowed:
            options["tool_choice"] = "any"
    return options


def _told(message: Message, attachments: RequestFiles) -> tuple[list[BaseMessage], int]:
    """The message for LangChain, and the most tokens that it can take."""
    told: list[BaseMessage] = [
        ToolMessage(r.text, tool_call_id=r.id, status="error" if r.is_error else "success")
        for r in message.results
    ]
    size = size_of(message.text, *(result.id + result.text for result in message.results))
    blocks: list[Any] = []
    for file in message.files:
        file_blocks, tokens = attachments.blocks(file)
        blocks, size = blocks + file_blocks, size + tokens
    if message.text.strip():
        blocks.append({"type": "text", "text": message.text})
    return ([*told, HumanMessage(blocks)] if blocks else told), size


def _said(reply: Reply) -> AIMessage:
    if reply.blocks:
        return AIMessage(_with_redacted(reply.blocks, base64.b64decode))
    calls = [{"id": c.id, "name": c.name, "args": c.arguments} for c in reply.calls]
    return AIMessage(reply.text if reply.text.strip() else [], tool_calls=calls)


def _reply(message: AIMessage) -> Reply:
    blocks: list[Any] = message.content if isinstance(message.content, list) else []
    thoughts = [b["reasoning_content"] for b in blocks if b["type"] == "reasoning_content"]
    return Reply(
        text=message.text,
        calls=[
            Call(id=str(c["id"]), name=c["name"], arguments=c["args"]) for c in message.tool_calls
        ],
        reasoning="\n".join(thought.get("text") or "" for thought in thoughts),
        blocks=_with_redacted(blocks, lambda data: base64.b64encode(data).decode())
        if thoughts
        else [],
        stop=message.response_metadata["stopReason"],
        tokens=tokens_of(message.usage_metadata),
    )


def _with_redacted(blocks: list[Any], convert: Any) -> list[Any]:
    """Redacted thinking is bytes, which the journal holds as base64."""
    return [
        {**block, "reasoning_content": {"redacted_content": convert(data)}}
        if (data := block.get("reasoning_content", {}).get("redacted_content"))
        else block
        for block in blocks
    ]


def classified(error: Exception, model: Model) -> Exception:
    cause = error if isinstance(error, ClientError) else error.__cause__
    if isinstance(cause, ClientError):
        code = cause.response["Error"]["Code"]
        message = f"{code}: {cause.response['Error'].get('Message', '')}{_ADVICE.get(code, '')}"
        status = cause.response["ResponseMetadata"]["HTTPStatusCode"]
        if code in _THROTTLED:
            return Throttled(message)
        if code in _UNAVAILABLE:
            return ModelUnavailable(message)
        return NotServed(message) if status < 500 and status != 408 else RuntimeError(message)
    if isinstance(error, ConnectionError):
        fix = "check the network, and AWS_ENDPOINT_URL_BEDROCK_RUNTIME if it is set"
        return Unreachable(f"Bedrock cannot be reached at {client().meta.endpoint_url}; {fix}")
    if isinstance(error, NoCredentialsError | ParamValidationError):
        return NotServed(str(error))
    return RuntimeError(f"{type(error).__name__}: {error}")
