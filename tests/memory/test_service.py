"""Adding, searching and forgetting, from the command line and from Python."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from emaos import Client
from emaos.base.errors import NotFound, UserError
from emaos.memory import index
from emaos.providers.embedder import MINILM, TITAN
from emaos.store.memories import Collection

TERMS = "Acme's payment terms are 30 days."
HOTELS = "Hotel stays are reimbursed up to 140 EUR a night."


def found(memory, query):
    return [hit.text for hit in memory.search(query)]


def test_the_commands(app):
    terms, hotels = app.cli("memory", "add", TERMS, HOTELS, "--source", "handbook").stdout.split()
    newer = app.cli("memory", "add", "Acme's payment terms are now 45 days.")
    assert newer.stdout.split() == [terms] and f"supersedes: {TERMS}" in newer.stderr
    shown = app.cli("memory", "search", "terms of Acme").stdout
    assert shown.startswith(terms) and "45 days" in shown and "30 days" not in shown

    assert app.cli("memory", "forget", terms).stdout == "forgot 1 entry\n"
    assert app.cli("memory", "search", "terms of Acme").stdout == ""
    assert "--yes" in app.cli("memory", "forget", "--all").stderr
    [entry] = json.loads(app.cli("memory", "list", "--json").stdout)
    assert entry["id"] == hotels and entry["source"].startswith("handbook")
    refused = app.cli("memory", "add", TERMS, " ")
    assert refused.returncode == 2 and "entry 2: it is empty" in refused.stderr
    assert app.cli("memory", "forget", "--all", "--yes").stdout == "forgot 1 entry\n"


def test_a_wrong_call_changes_nothing(app):
    memory = app.client.memory
    [entry] = memory.add(TERMS)
    with pytest.raises(UserError, match=r"entry 2: it is too long: 2,001 .* limit is 2,000"):
        memory.add([HOTELS, "x" * 2001])
    with pytest.raises(NotFound, match="no memory 'nope'"):
        memory.forget([entry.id, "nope"])
    with pytest.raises(NotFound, match="no memory 'nope'"):
        memory.add(HOTELS, replaces="nope")
    with pytest.raises(NotFound, match="no run"):
        memory.search("terms", run_id="#memory")
    with pytest.raises(UserError, match="query: it is empty"):
        memory.search("\n")
    assert list(memory.list()) == [entry]


def test_memory_is_one_tenants_and_goes_with_it(app):
    own, other = (Client(project=app.project, tenant=f"{app.tenant}{c}b") for c in "_x")
    [entry] = own.memory.add(TERMS)
    assert found(own.memory, "Acme") == [TERMS]
    assert found(other.memory, "Acme") == [] == list(other.memory.list())
    with pytest.raises(NotFound):
        other.memory.forget([entry.id])
    own.erase()
    own.memory.add(HOTELS)  # The new log grows as long as the one that a warm index knows.
    own.memory.add("Globex ships by rail.")
    assert found(own.memory, "Acme") == [] and found(own.memory, "hotel stays") == [HOTELS]


def test_writers_at_once_lose_nothing(app):
    memory = app.client.memory
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda n: memory.add([TERMS, f"Dock {n} is open."], source=f"s{n}"), range(6))
        )
    assert sorted(len(entry.sources) for entry in memory.list()) == [1] * 6 + [6]


def test_a_number_picks_out_its_entry_and_a_cold_index_reads_only_what_is_new(app, monkeypatch):
    memory = app.client.memory
    texts = [f"Invoice INV-{7000 + n} from Acme was paid late." for n in range(220)]
    memory.add(texts)
    memory.embed()
    assert found(memory, "Was inv7123 paid?")[0] == found(memory, "INV-7123")[0] == texts[123]
    assert found(memory, "What was the name of the bird from the story?") == []
    first = next(memory.list())
    assert [entry.id for entry in memory.list(after=first.id)] == [e.id for e in memory.list()][1:]

    [new] = memory.add(HOTELS)
    collection, read = Collection(app.client.service().deployment, app.tenant), []
    monkeypatch.setattr(
        collection, "get", lambda ids, get=collection.get: read.extend(ids) or get(ids)
    )
    assert len(index.current(collection, TITAN).ids) == 221 and read == [new.id]


def test_another_embedding_model_takes_over_every_entry(app, monkeypatch):
    reworded = "What is the cap on accommodation expenses?"
    app.client.memory.add([TERMS, HOTELS])
    assert found(app.client.memory, reworded) == []
    with monkeypatch.context() as patch:
        patch.setenv("EMAOS_EMBEDDING_MODEL", MINILM)
        assert found(app.client.memory, reworded)[0] == HOTELS
        assert found(app.client.memory, "Why do cats purr?") == []
    assert found(app.client.memory, "hotel stays") == [HOTELS]
    collection = Collection(app.client.service().deployment, app.tenant)
    stored = collection.get(entry.id for entry in collection.entries()).values()
    assert [(row.model, len(row.vector)) for row in stored] == [(TITAN, 1024)] * 2


def test_an_embedding_model_that_cannot_be_reached_loses_no_entry(app, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", f"{app.standin.url}/nowhere")
        app.client.memory.add(TERMS)
        with pytest.raises(UserError, match=f"cannot embed with {TITAN}"):
            app.client.memory.search("Acme")
    assert found(app.client.memory, "Acme") == [TERMS]


def test_a_fact_is_hidden_only_when_it_is_certainly_replaced(app):
    memory = app.client.memory
    plans = [f"Acme offers a {months} month plan" for months in (12, 24, 36)]
    for text in [*plans, plans[1], "Acme no longer offers a 24 month plan"]:
        memory.add([text])
    kept = {entry.text: [old.text for old in entry.superseded] for entry in memory.list()}
    assert kept == {plans[0]: [], plans[2]: [], "Acme no longer offers a 24 month plan": [plans[1]]}
