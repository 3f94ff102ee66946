"""Weights in Hugging Face's layout, written as Ollama reads them."""

import json

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from emaos.spec.settings import STARTER_MODEL, Settings
from emaos_local.conversion import modelfile

CONFIG = {
    "hidden_size": 32,
    "num_attention_heads": 8,
    "num_key_value_heads": 1,
    "num_hidden_layers": 1,
    "vocab_size": 5,
    "bos_token_id": 3,
    "eos_token_id": 3,
}
TOKENIZER = {
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
}


def rows(count):
    """Each row holds its own number."""
    return np.repeat(np.arange(count), 32).reshape(count, 32).astype(ml_dtypes.bfloat16)


def convert(folder, kind):
    (folder / "config.json").write_text(json.dumps({**CONFIG, "model_type": kind}))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    attention = "model.layers.0.self_attn.{}_proj.weight".format
    tensors = {
        "model.embed_tokens.weight": rows(5),
        attention("k"): rows(4),
        attention("v"): rows(4),
    }
    save_file(tensors, folder / "model.safetensors")
    return modelfile(folder, folder / "model.gguf")


@pytest.mark.parametrize("kind", ["smollm3", "granite"])
def test_the_weights_keep_their_values_and_a_keys_halves_are_interleaved(tmp_path, kind):
    assert convert(tmp_path, kind).startswith("FROM ./model.gguf\nTEMPLATE")
    file = gguf.GGUFReader(tmp_path / "model.gguf")
    read = {
        t.name: gguf.dequantize(t.data, t.tensor_type)[:, 0].round().tolist() for t in file.tensors
    }
    assert read == {
        "token_embd.weight": [0, 1, 2, 3, 4],
        "blk.0.attn_k.weight": [0, 2, 1, 3],
        "blk.0.attn_v.weight": [0, 1, 2, 3],
    }
    assert file.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<end>", "[PAD4]"]


def test_another_architecture_is_left_to_ollama(tmp_path):
    assert convert(tmp_path, "llama") is None


def test_each_alias_can_have_its_own_local_model():
    settings = Settings(models={"smart": "owner/Large", "own": "global.anthropic.claude-haiku-5-5"})
    ids = [settings.resolve(alias).id for alias in ("fast", "smart", "best", "own")]
    assert ids == ["smollm3-3b", "large", "large", "smollm3-3b"]
    assert settings.local_models == [STARTER_MODEL, "owner/Large"]
    deployed = settings.model_copy(update={"provider": "bedrock"})
    assert deployed.resolve("smart") == Settings(provider="bedrock").resolve("smart")
