"""Turning texts into vectors."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emaos.base.environment import environment
from emaos.providers.embedder import TOKENIZER, WEIGHTS
from emaos.providers.errors import NotServed
from emaos.spec.models import Model

Vectors = NDArray[np.float32]

LOCAL_TOKENS = 256
TITAN_CALLS_AT_ONCE = 8


def embed(model: Model, texts: Sequence[str]) -> tuple[Vectors, int]:
    """A row for each text, and the tokens used. Any error but NotServed may have been billed."""
    if model.provider != "bedrock":
        embedded = [_locally(model, text) for text in texts]
    else:
        embedded = [_on_bedrock(model, texts[0])]  # Alone, so that a refusal is known to be free.
        with ThreadPoolExecutor(TITAN_CALLS_AT_ONCE) as pool:
            try:
                embedded += pool.map(lambda text: _on_bedrock(model, text), texts[1:])
            except NotServed as refusal:
                raise RuntimeError(str(refusal)) from refusal
    vectors, tokens = zip(*embedded, strict=True)
    return np.array(vectors, np.float32), sum(tokens)


def _on_bedrock(model: Model, text: str) -> tuple[Any, int]:
    from emaos.providers import bedrock

    try:
        request = json.dumps({"inputText": text})
        reply = bedrock.client().invoke_model(modelId=model.id, body=request)
        body = json.load(reply["body"])
    except Exception as error:
        raise bedrock.classified(error, model) from error
    return body["embedding"], body["inputTextTokenCount"]


def _locally(model: Model, text: str) -> tuple[Any, int]:
    folder = environment().embedder_folder
    if not (folder / WEIGHTS).exists():
        raise NotServed("it is not downloaded yet; `emaos memory search` with any words fetches it")
    tokenizer, session = _loaded(folder)
    ids = np.array([tokenizer.encode(text).ids], np.int64)
    given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    states = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})
    return states[0][0].mean(axis=0), ids.size


@cache
def _loaded(folder: Path) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    tokenizer.padding, tokenizer.truncation = None, Truncation(LOCAL_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Many workers share the machine's cores.
    weights = str(folder / WEIGHTS)
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    return tokenizer.compile(), session
