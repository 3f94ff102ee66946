"""Writes Hugging Face weights as a 4-bit GGUF file, for architectures that Ollama cannot import."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It gives numpy the bfloat16 that safetensors asks for.
import numpy as np
from gguf import MODEL_ARCH, GGMLQuantizationType
from safetensors import safe_open

# Both have Llama's layout. Each stands with llama.cpp's name for its way of splitting text.
_ARCHITECTURES = {
    "granite": (MODEL_ARCH.GRANITE, "refact"),
    "smollm3": (MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}
_ROWS_AT_ONCE = 1024
# Ollama's own defaults, 0.8 and 1.1, make a small model miscopy figures and code.
_SAMPLING = "PARAMETER temperature 0.3\nPARAMETER repeat_penalty 1\n"


def modelfile(folder: Path, target: Path) -> str | None:
    """Converts the model to `target`, and returns its Modelfile. None for another architecture."""
    path = folder / "config.json"
    config = json.loads(path.read_bytes()) if path.exists() else {}
    if (name := config.get("model_type")) not in _ARCHITECTURES:
        return None
    architecture, splitting = _ARCHITECTURES[name]
    writer = gguf.GGUFWriter(target, name, use_temp_file=True)
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config, splitting)
    _add_tensors(writer, folder, config, architecture)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    # The templates have no tools: both models call them better through a schema.
    template = (Path(__file__).with_name("chat_templates") / f"{name}.txt").read_text()
    return f'FROM ./{target.name}\nTEMPLATE """{template.rstrip()}"""\n{_SAMPLING}'


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    for key, add in {
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_hidden_layers": writer.add_block_count,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "vocab_size": writer.add_vocab_size,
        "attention_multiplier": writer.add_attention_scale,
        "embedding_multiplier": writer.add_embedding_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }.items():
        if key in config:
            add(config[key])


def _add_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], splitting: str
) -> None:
    tokenizer, kinds = json.loads((folder / "tokenizer.json").read_bytes()), gguf.TokenType
    known = {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        known[added["id"]] = added["content"], kind
    tokens = [known.get(n, (f"[PAD{n}]", kinds.UNUSED)) for n in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_tensors(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], architecture: MODEL_ARCH
) -> None:
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "numpy") as file:
            for key in file.offset_keys():
                weights, name = file.get_tensor(key), names.get_name(key, [".weight", ".bias"])
                if not name:
                    raise ValueError(f"its tensor {key} is unknown")
                if count := heads.get(key.split(".")[-2]):  # llama.cpp rotates adjacent rows.
                    halves = weights.reshape(count, 2, -1, *weights.shape[1:])
                    weights = halves.swapaxes(1, 2).reshape(weights.shape)
                if weights.ndim == 1:
                    writer.add_tensor(name, weights.astype(np.float32))
                    continue
                is_vocabulary = len(weights) == config["vocab_size"]  # It suffers most from 4 bits.
                kind = GGMLQuantizationType.Q8_0 if is_vocabulary else GGMLQuantizationType.Q4_0
                writer.add_tensor(name, _quantized(weights, kind), raw_dtype=kind)


def _quantized(weights: Any, kind: GGMLQuantizationType) -> Any:
    parts = (weights[row : row + _ROWS_AT_ONCE] for row in range(0, len(weights), _ROWS_AT_ONCE))
    with ThreadPoolExecutor(2) as pool:
        return np.vstack(
            [*pool.map(lambda part: gguf.quantize(part.astype(np.float32), kind), parts)]
        )
