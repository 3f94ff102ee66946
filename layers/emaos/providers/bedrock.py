"""Models on Bedrock, through langchain-aws."""

import json
import warnings
from functools import cache
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config
from botocore.exceptions import ClientError
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import HumanMessage

from emaos.base.environment import environment
from emaos.providers import native
from emaos.providers.attachments import RequestFiles
from emaos.providers.chat import from_langchain, to_langchain
from emaos.providers.errors import ModelUnavailable, NotServed, Throttled, Unreachable
from emaos.providers.messages import ANSWER, ModelRequest, Reply
from emaos.providers.tokens import CALL_SECONDS, TOOL_OVERHEAD, Prepared, size_of, tokens_at_most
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
    session: Any = boto3.Session(**json.loads(environment().bedrock_credentials))
    return session.client(service, config=config)


@cache
def _chat(model_id: str) -> ChatBedrockConverse:
    # The control-plane client is only for application inference profiles, and is slow to make.
    provider = {"provider": "anthropic"} if model_id.startswith("arn:") else {}
    options: dict[str, Any] = {"client": client(), "bedrock_client": client(), **provider}
    return ChatBedrockConverse(model_id=model_id, disable_streaming=True, **options)


def prepare(model: Model, request: ModelRequest) -> Prepared:
    files, system = RequestFiles(), []
    if request.system.strip():
        prefix = len(request.system) + sum(len(str(tool)) for tool in request.tools)
        point = _cache_point(model, prefix // 4) if request.shares_prefix else []
        system = [{"type": "text", "text": request.system}, *point]
    messages, size = to_langchain(request, system, files.content), files.newest_tokens
    before = request.history[-1][1].tokens.input if request.history else len(request.system) // 4
    if request.may_go_on and (point := _cache_point(model, before + size // 4)):
        messages.append(HumanMessage(point))
    chat = _chat(model.id)
    options = _options(chat, request)
    held_to = None if "tool_choice" in options else native.output_config(request)

    def invoke(**more: Any) -> Reply:
        try:
            said = chat.invoke(messages, **options, **more)
            return from_langchain(said, said.response_metadata["stopReason"])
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
        options["guardrail_config"] = request.guardrail.for_bedrock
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
    if isinstance(error, exceptions.ConnectionError):
        fix = "check the network, and AWS_ENDPOINT_URL_BEDROCK_RUNTIME if it is set"
        return Unreachable(f"Bedrock cannot be reached at {client().meta.endpoint_url}; {fix}")
    if isinstance(error, exceptions.NoCredentialsError | exceptions.ParamValidationError):
        return NotServed(str(error))
    return RuntimeError(f"{type(error).__name__}: {error}")
