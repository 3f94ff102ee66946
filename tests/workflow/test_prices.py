from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emaos.spec.models import PRICES, Price, Tokens
from emaos.spec.settings import Settings

BEDROCK = Settings(provider="bedrock")


@pytest.mark.parametrize(
    ("model", "tokens", "usd"),
    [
        ("fast", Tokens(input=100_000, output=1000), "0.0105"),
        ("fast", Tokens(input=200_000, output=1000), "0.1025"),
        (
            "smart",
            Tokens(input=3000, cache_read=1000, cache_write=1000, cache_write_1h=1000),
            "0.0066",
        ),
        ("eu.anthropic.claude-sonnet-5-6", Tokens(input=1000), "0.0022"),
    ],
)
def test_prices_cover_the_cache_long_contexts_and_regions(model, tokens, usd):
    assert BEDROCK.resolve(model).price.of(tokens) == Decimal(usd)


def test_a_project_sets_its_own_aliases_and_prices():
    own = Settings(
        provider="bedrock",
        models={"fast": "acme.one"},
        prices={"acme.one": Price(input=1, output=2)},
    )
    assert own.resolve("fast").price.of(Tokens(input=10**6, output=10**6)) == 3


@given(
    st.sampled_from(list(PRICES.values())), st.lists(st.integers(0, 80_000), min_size=5, max_size=5)
)
def test_no_real_call_costs_more_than_was_reserved(price, counts):
    fresh, read, written, spare, output = counts
    used = Tokens(input=fresh + read + written, output=output, cache_read=read, cache_write=written)
    assert price.of(used) <= price.at_worst(used.input + spare, output)
