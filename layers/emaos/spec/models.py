"""The models that emaos knows: what they cost and what they accept."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from emaos.spec.format import Strict

Provider = Literal["local", "bedrock", "ollama", "openai"]

# `best` is not Opus, which refuses requests until the account lets AWS keep its prompts.
ALIASES = {
    "fast": "global.anthropic.claude-haiku-5-5",
    "smart": "global.anthropic.claude-sonnet-5-6",
    "best": "global.anthropic.claude-sonnet-5-6",
}
GEOGRAPHIES = ("us", "us-gov", "eu", "apac", "jp", "au", "ca")
REGIONAL_SURCHARGE = Decimal("1.1")
MILLION = 1_000_000


class Tokens(BaseModel):
    """What one call used. `input` includes the tokens that were read from or put in the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


class Price(Strict):
    """Dollars for a million tokens. A cache rate that is left out is the input rate."""

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)
    cache_read: Decimal | None = Field(None, ge=0)
    cache_write: Decimal | None = Field(None, ge=0)
    cache_write_1h: Decimal | None = Field(None, ge=0)
    long_context_above: int | None = None
    long_context_factor: Decimal = Field(Decimal(1), ge=1)
    surcharge: Decimal = Field(Decimal(1), ge=1)

    def of(self, tokens: Tokens) -> Decimal:
        cached = [
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.cache_write_1h, self.cache_write_1h),
        ]
        fresh = tokens.input - sum(count for count, _ in cached)
        usd = fresh * self.input + tokens.output * self.output
        usd += sum(count * (self.input if rate is None else rate) for count, rate in cached)
        if self.long_context_above is not None and tokens.input > self.long_context_above:
            usd *= self.long_context_factor
        return usd * self.surcharge / MILLION

    def at_worst(self, input: int, output: int) -> Decimal:
        """A provider may cache a prompt unasked, and writing to the cache can cost extra."""
        plain = Tokens(input=input, output=output)
        return max(self.of(plain), self.of(plain.model_copy(update={"cache_write": input})))


class Model(BaseModel):
    id: str
    provider: Provider
    price: Price
    context: int = 200_000
    max_output: int = 64_000
    concurrency: int = 200
    """How many calls one run may have in flight."""

    @property
    def room(self) -> int:
        """How many characters of other steps' work one prompt may hold."""
        return min(2 * self.context, 400_000)

    def longest_prompt(self, max_tokens: int) -> int:
        """In tokens. It leaves room for the reply, and stays below any dearer tier."""
        fitting = self.context - min(max_tokens, self.context // 4)
        return min(fitting, self.price.long_context_above or fitting)


class Guardrail(Strict):
    id: str
    version: str = Field("DRAFT", coerce_numbers_to_str=True)

    @property
    def for_bedrock(self) -> dict[str, str]:
        return {"guardrailIdentifier": self.id, "guardrailVersion": self.version}


def _price(rates: str, **tiers: int) -> Price:
    names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    return Price.model_validate({**dict(zip(names, rates.split(), strict=False)), **tiers})


FREE = _price("0 0")
PRICES = {
    "anthropic.claude-opus-5-6": _price("4 20 0.20 5 8"),
    "anthropic.claude-sonnet-5-6": _price("2 10 0.10 2.50 4"),
    "anthropic.claude-haiku-5-5": _price(
        "0.10 0.50 0.01 0.125 0.20", long_context_above=100_000, long_context_factor=5
    ),
    "amazon.nova-2-lite-v1:0": _price("0.30 2.50 0.075 0"),
    "amazon.titan-embed-text-v2:0": _price("0.02 0"),
}


def bedrock_price(model_id: str, own: dict[str, Price]) -> Price | None:
    if model_id in own:
        return own[model_id]
    prefix, _, rest = model_id.partition(".")
    base = rest if prefix in ("global", *GEOGRAPHIES) else model_id
    price = own.get(base) or PRICES.get(base)
    if price and prefix in GEOGRAPHIES:
        return price.model_copy(update={"surcharge": REGIONAL_SURCHARGE})
    return price
