"""A project's emaos.yaml, and the environment variables that override it."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Self, get_args
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, model_validator

from emaos.base.environment import environment
from emaos.base.errors import UserError, suggest
from emaos.spec.format import AgentCount, Minutes, Name, OneOrMore, RunBudget, Strict, Usd
from emaos.spec.models import ALIASES, FREE, Guardrail, Model, Price, Provider, bedrock_price

STARTER_MODEL = "HuggingFaceTB/SmolLM3-3B"
_ON_BEDROCK = re.compile(r"arn:.*|[a-z0-9-]+\.[a-z][^/]*")


def is_repository(model: str) -> bool:
    """Whether it names weights on Hugging Face."""
    return model.count("/") == 1 and ":" not in model


def ollama_name(model: str) -> str:
    """What the local Ollama calls a model: a Hugging Face repository goes by its last part."""
    return model.rpartition("/")[2].lower() if is_repository(model) else model


class Otlp(Strict):
    endpoint: str = Field(pattern="^https?://")
    """The receiver's address for OTLP over HTTP."""
    secret: str | None = None
    """The secret that holds the request's headers, as NAME=VALUE,NAME=VALUE."""
    prompts: bool = False
    """Also send prompts, replies, and tools' arguments and results."""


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


class Ceiling(RunBudget):
    usd: Usd = Decimal(20)
    tokens: NonNegativeInt = 2_000_000
    agents: AgentCount = 40
    minutes: Minutes = 240


class Settings(Strict):
    provider: Provider = "local"
    model: str | None = None
    """The model behind every alias that `models` does not set."""
    models: dict[str, str] = {}
    """Aliases, each with its model's id."""
    embedding_model: str | None = None
    """What memory embeds with: a Titan model, or locally a Hugging Face repository."""
    prices: dict[str, Price] = {}
    context_tokens: int = Field(8192, ge=1024)
    """The context window of a model that is not on Bedrock."""
    daily_usd: Decimal = Field(Decimal(100), ge=0)
    """What one tenant may spend in a day (UTC), over all its runs."""
    budget_ceiling: Ceiling = Ceiling()
    """How far a caller of the HTTP API may raise a run's budget."""
    inbox_concurrency: int = Field(10, ge=1, le=1000)
    """How many runs that uploads started may go at once, for each tenant."""
    retention_days: int | None = Field(None, ge=1)
    """How long a finished run is kept. By default, for ever."""
    guardrail: Guardrail | None = None
    otlp: Otlp | None = None
    """Where to send each finished run's trace."""
    tools: dict[Name, Declaration] = {}

    @classmethod
    def load(cls, path: Path | None) -> "Settings":
        from emaos.spec.yaml_file import YamlFile  # Slow to import, and few functions need it.

        settings = YamlFile(path).parse(cls) if path and path.exists() else cls()
        provider = environment().provider.strip().lower() or settings.provider
        if provider not in get_args(Provider):
            fix = suggest(provider, get_args(Provider))
            raise UserError(f"unknown provider '{provider}'", fix=fix, place="EMAOS_PROVIDER")
        model = environment().model or settings.model
        return settings.model_copy(update={"provider": provider, "model": model})

    def resolve(self, name: str) -> Model:
        """The model that an alias or id stands for, with its price."""
        usual = (self.model or ALIASES[name]) if name in ALIASES else name
        model_id = self.models.get(name, usual)
        if self.provider == "bedrock":
            # One emaos.yaml serves both places: a model that cannot run gives way to the default.
            model_id = ALIASES.get(name, model_id) if is_repository(model_id) else model_id
            price = bedrock_price(model_id, self.prices)
            return Model(id=model_id, provider="bedrock", price=price or self._no_price(model_id))
        on_bedrock = bedrock_price(model_id, self.prices) and model_id not in self.prices
        if self.provider == "local":
            if name not in {*ALIASES, *self.models, *self.prices, self.model} and not on_bedrock:
                self._no_price(name)
            model_id = ollama_name(self.local_model(name))
        elif on_bedrock:
            model_id = self.model or self._no_model()
        return Model(
            id=model_id,
            provider=self.provider,
            price=self.prices.get(model_id) or (FREE if self._free() else self._no_price(model_id)),
            context=self.context_tokens,
            max_output=self.context_tokens,
            concurrency=200 if self.provider == "openai" else 2,  # Ollama answers one at a time.
        )

    def local_model(self, alias: str) -> str:
        """What the provider `local` runs for it. `best` is `smart`, unless it is set."""
        own = self.models.get(alias) or (self.models.get("smart") if alias == "best" else None)
        return own if own and not _ON_BEDROCK.fullmatch(own) else self.model or STARTER_MODEL

    @property
    def local_models(self) -> list[str]:
        return list(dict.fromkeys(map(self.local_model, ALIASES | self.models)))

    def _free(self) -> bool:
        url = environment().model_url or environment().openai_base_url
        on_this_machine = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        return self.provider != "openai" or on_this_machine

    def _no_price(self, model_id: str) -> Price:
        raise UserError(
            f"model '{model_id}' has no known price, so no cap could hold",
            fix=f"use an alias ({', '.join({**ALIASES, **self.models})}), or add "
            f"'prices: {{\"{model_id}\": {{input: …, output: …}}}}' to emaos.yaml",
        )

    def _no_model(self) -> str:
        fix = "set EMAOS_MODEL, or 'model:' in emaos.yaml"
        raise UserError(f"provider '{self.provider}' needs a model's name", fix=fix)
