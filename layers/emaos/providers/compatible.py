"""Models outside Bedrock: Ollama, and any server that speaks OpenAI's protocol."""

from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from emaos.base.environment import environment
from emaos.providers.chat import from_langchain, to_langchain
from emaos.providers.constrained import Constrained, usable_tools
from emaos.providers.errors import ModelUnavailable, NotServed, Throttled, Unreachable
from emaos.providers.markup import paragraphs
from emaos.providers.messages import ANSWER, Message, ModelRequest, Reply
from emaos.providers.tokens import CALL_SECONDS, Prepared, file_as_text, size_of, tokens_at_most
from emaos.spec.models import Model

_STOPS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
_FIXES = {
    "local": "run `emaos up`",
    "ollama": "start Ollama, or set OLLAMA_HOST",
    "openai": "start the server, or set OPENAI_BASE_URL",
}


def prepare(model: Model, request: ModelRequest) -> Prepared:
    constrained = Constrained(usable_tools(request))
    plain = constrained.rewrite(request)
    rejection = plain.message.rejection
    size = size_of(_content(plain.message), *(dict(rejection).values() if rejection else ()))

    def send() -> Reply:
        try:
            only_answers = all(tool.name == ANSWER for tool in request.tools)
            is_native = not (only_answers or _spoke_prose(request))
            if not (is_native and _has_native_tools(model.provider, model.id)):
                return constrained.read(_send(model, plain, constrained.narrowed(request)))
            return _send(model, request, None)
        except Exception as error:
            raise _classified(error, model) from error

    bound = tokens_at_most(plain.model_copy(update={"tools": request.tools}), size)
    return Prepared(bound if model.provider == "openai" else min(bound, model.context), send)


def _spoke_prose(request: ModelRequest) -> bool:
    """Asked again in the same way, a model that left out a structured answer does so again."""
    must_answer = any(tool.name == ANSWER for tool in request.tools)
    return must_answer and any(not reply.calls for _, reply in request.history)


@cache
def _capabilities(model_id: str) -> list[str]:
    from ollama import Client

    return Client(environment().model_url).show(model_id).capabilities or []


def _has_native_tools(provider: str, model_id: str) -> bool:
    return provider == "openai" or "tools" in _capabilities(model_id)


def _send(model: Model, request: ModelRequest, schema: dict[str, Any] | None) -> Reply:
    chat = (_openai if model.provider == "openai" else _ollama)(model, request, schema)
    bound = chat.bind_tools([t.as_function() for t in request.tools]) if request.tools else chat
    said = bound.invoke(to_langchain(request, request.system, _content))
    about = said.response_metadata
    ending = str(about.get("done_reason") or about.get("finish_reason"))
    is_malformed = said.invalid_tool_calls and ending != "length"
    stop = "malformed_tool_use" if is_malformed else _STOPS.get(ending, ending)
    return from_langchain(said, stop)


def _content(message: Message) -> str:
    return paragraphs(*map(file_as_text, message.files), message.text)


def _ollama(model: Model, request: ModelRequest, schema: dict[str, Any] | None) -> BaseChatModel:
    from langchain_ollama import ChatOllama

    chat = ChatOllama(
        model=model.id,
        base_url=environment().model_url,
        format=schema,
        num_ctx=model.context,
        num_predict=request.max_tokens,
        temperature=request.temperature,
        reasoning=bool(request.effort) if "thinking" in _capabilities(model.id) else None,
        client_kwargs={"timeout": CALL_SECONDS, "trust_env": False},
    )
    _refuse_long_prompts(chat._client)
    return chat


def _refuse_long_prompts(client: Any) -> None:
    """Ollama would drop the start of a long prompt unnoticed, and its client has no switch."""
    send = client._request

    def request(*args: Any, **options: Any) -> Any:
        options["json"] = {**options["json"], "truncate": False, "shift": False}
        return send(*args, **options)

    client._request = request


def _openai(model: Model, request: ModelRequest, schema: dict[str, Any] | None) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    wanted = {"type": "json_schema", "json_schema": {"name": ANSWER, "schema": schema}}
    options: dict[str, Any] = {
        "api_key": environment().openai_api_key,
        "max_tokens": request.max_tokens,
        # As extra body, or LangChain would raise on a cut-off reply and lose its usage.
        "extra_body": {"response_format": wanted} if schema else None,
    }
    return ChatOpenAI(
        model=model.id,
        base_url=environment().model_url,
        temperature=request.temperature,
        reasoning_effort=request.effort,
        timeout=CALL_SECONDS,
        max_retries=0,
        **options,
    )


def _classified(error: BaseException, model: Model) -> Exception:
    status = getattr(error, "status_code", None)
    if status == 429:
        return Throttled(str(error))
    if isinstance(status, int) and status >= 400:
        return ModelUnavailable(str(error)) if status >= 500 else NotServed(str(error))
    cause: BaseException | None = error
    while cause:
        if type(cause).__name__ in ("ConnectError", "ConnectTimeout"):
            url = environment().model_url
            return Unreachable(f"no server answers at {url}; {_FIXES[model.provider]}")
        cause = cause.__cause__ or cause.__context__
    return RuntimeError(f"{type(error).__name__}: {error}")
