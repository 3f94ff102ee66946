"""Which model embeds: Titan on Bedrock, or a Hugging Face repository's ONNX weights locally."""

from emaos.base.environment import environment
from emaos.base.errors import UserError
from emaos.spec.models import FREE, Model, bedrock_price
from emaos.spec.settings import Settings

TITAN = "amazon.titan-embed-text-v2:0"
MINILM = "Xenova/all-MiniLM-L6-v2"
WEIGHTS, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"


def chosen(settings: Settings, *, deployed: bool = False) -> Model:
    """One emaos.yaml serves both places: a model that cannot run gives way to the default."""
    name = environment().embedding_model or settings.embedding_model or ""
    is_repository = "/" in name
    if not deployed and (is_repository or settings.provider != "bedrock"):
        return Model(id=name if is_repository else MINILM, provider="local", price=FREE)
    name = name if name and not is_repository else TITAN
    if not name.startswith("amazon.titan-embed-text"):
        fix = f"use {TITAN}, or locally a Hugging Face repository such as {MINILM}"
        raise UserError(f"memory cannot embed with '{name}'", fix=fix, place="embedding_model")
    if not (price := bedrock_price(name, settings.prices)):
        fix = f"add 'prices: {{\"{name}\": {{input: …, output: 0}}}}' to emaos.yaml"
        raise UserError(f"'{name}' has no known price", fix=fix, place="embedding_model")
    return Model(id=name, provider="bedrock", price=price)


def own() -> Model:
    """The model that this function was given."""
    return Model.model_validate_json(environment().embedder)
