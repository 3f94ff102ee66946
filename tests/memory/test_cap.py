"""Embeddings outside a run count against the tenant's daily_usd."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from emaos import Client
from emaos.base.errors import UserError
from emaos.providers.embedder import TITAN
from emaos.store.budget import FULL_WIDTH, Hold, Ledger, today
from emaos.store.table import Table
from tests.http.callers import Api

FACT = "Acme's payment terms are 30 days."


@pytest.fixture
def app(app):
    """A token costs a tenth of a cent, and the day allows 200."""
    app.project = app.folder
    prices = f"prices: {{'{TITAN}': {{input: 1000, output: 0}}}}"
    (app.project / "emaos.yaml").write_text(f"daily_usd: 0.2\n{prices}")
    app.client = Client(project=app.project, tenant=app.tenant)
    app.client.service(app.client.project)
    return app


def day(app):
    deployment = app.client.service().deployment
    table = Table(deployment, "budget")
    return table.get(f"{app.tenant}##days", today(Decimal(0)).scope)


def test_searches_at_once_stop_at_the_cap_which_runs_share(app):
    memory = app.client.memory
    memory.add(FACT)
    memory.embed()
    assert day(app)["usd"] == Decimal("0.009")  # What it used, and not what it reserved.

    def search_until_refused(_):
        with pytest.raises(UserError, match=r"daily_usd is 0\.2"):
            for _ in range(40):
                memory.search("What are the payment terms of Acme?")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(search_until_refused, range(4)))
    assert Decimal("0.1") < day(app)["usd"] <= Decimal("0.2") and not day(app)["holds"]

    long = "Globex ships by rail. " * 10
    refused = app.cli("memory", "add", long)
    assert (
        refused.returncode == 2 and "daily_usd" in refused.stderr and "tomorrow" in refused.stderr
    )
    assert len(list(memory.list())) == 2
    over_http = Api.of(app.tenant).get("/memory/search", query=long)
    assert over_http.status_code == 400 and "daily_usd" in over_http.json()["message"]
    assert Client(project=app.project, tenant=f"{app.tenant}2").memory.search("Acme") == []


def test_a_refused_embedding_costs_nothing(app, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", f"{app.standin.url}/nowhere")
    app.client.memory.add(FACT)
    with pytest.raises(UserError, match="cannot embed"):
        app.client.memory.embed()
    assert (day(app)["usd"], day(app)["holds"]) == (0, {})


def test_what_a_dead_function_held_is_booked_and_keeps_nobody_waiting(app):
    cap = today(Decimal("0.2"))
    place = {"scopes": [cap.scope], "path": "", "take": 0, "key": "embed"}
    hold = Hold(id="a", nonce="b", usd=Decimal("0.19"), input=190, output=0, expires=0, **place)
    Ledger(app.client.service().store("any")).reserve(hold, [cap], FULL_WIDTH)
    app.client.memory.add(FACT)
    with pytest.raises(UserError, match="today's spending"):
        app.client.memory.embed()
    assert (day(app)["spent_usd"], day(app)["holds"]) == (hold.usd, {})
