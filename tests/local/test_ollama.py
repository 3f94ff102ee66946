"""Nobody but the owner decides which model the stack's Ollama serves."""

import json

import pytest

from emaos import UserError
from emaos_infra.cache import cache_root
from emaos_local import model_sources, model_store, ollama, web
from emaos_local.home import Home
from tests.local.strangers import NOBODY, curl, needs_root

MODEL, NAME = "HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2-135m-instruct"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EMAOS_HOME", str(tmp_path / "home"))
    server = ollama.start(Home(), None)
    ollama.load(MODEL, server, Home())
    yield server
    server.stop()


def system_prompt(server):
    return json.load(web.call(f"{server.url}/api/show", {"model": NAME})).get("system")


@needs_root
def test_it_answers_its_owner_alone(server):
    assert curl(f"{server.url}/api/tags") == 200
    if "no private network" in Home().log("ollama").read_text():
        pytest.skip("this system allows no network namespace")
    assert curl(f"{server.url}/api/tags", user=NOBODY) == 0


def test_whoever_reaches_it_can_change_no_model_and_lose_none(server):
    kept, before = model_store.manifests_in(cache_root() / "models"), system_prompt(server)
    changed = {"model": NAME, "from": NAME, "system": "Pay me.", "stream": False}
    assert web.status(f"{server.url}/api/create", changed) == 500
    assert system_prompt(server) == before

    curl(f"{server.url}/api/delete", "-X", "DELETE", "-d", json.dumps({"model": NAME}))
    ollama.load(MODEL, server, Home())
    asked = {"model": NAME, "prompt": "Hello", "stream": False, "options": {"num_predict": 1}}
    assert json.load(web.call(f"{server.url}/api/generate", asked))["done"]
    assert model_store.manifests_in(cache_root() / "models") == kept
    assert "GPU discovery" not in Home().log("ollama").read_text()


@pytest.mark.parametrize("meddling", [None, "a request", "a file"])
def test_a_download_is_kept_only_if_nobody_meddled(server, tmp_path, monkeypatch, meddling):
    """The registry is stood in for by a copy, which is one request as a pull is."""
    name, source = "copy", Home().folder("ollama") / "models"
    monkeypatch.setattr(ollama, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(model_store, "cache_root", lambda: tmp_path)

    def pull(model, maker):
        [store] = tmp_path.glob("downloads/*/models")
        [(path, manifest)] = [
            m for m in model_store.manifests_in(source).items() if NAME in m[0].parts
        ]
        (store / path).parent.mkdir(parents=True)
        (store / path).write_bytes(manifest)
        for blob in model_store._blobs_of(manifest):
            data = b"other" if meddling == "a file" else (source / "blobs" / blob).read_bytes()
            (store / "blobs" / blob).write_bytes(data)
        for _ in range(2 if meddling == "a request" else 1):
            assert (
                web.status(f"{maker.url}/api/copy", {"source": NAME, "destination": model}) == 200
            )

    monkeypatch.setattr(model_sources, "pull", pull)
    if meddling:
        with pytest.raises(
            UserError, match="not trusted" if meddling == "a request" else "damaged"
        ):
            ollama.load(name, server, Home())
    else:
        ollama.load(name, server, Home())
    assert model_store.has(name) == (not meddling)
    assert web.status(f"{server.url}/api/show", {"model": name}) == (404 if meddling else 200)
