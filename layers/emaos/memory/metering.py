"""Embedding for a person, outside any run and under the tenant's daily cap."""

import secrets
import time
from collections.abc import Sequence
from decimal import Decimal

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from emaos.base.deployment import Deployment
from emaos.base.environment import environment
from emaos.base.errors import Interrupted, UserError
from emaos.providers import embedding
from emaos.providers.embedding import Vectors
from emaos.providers.errors import NotServed
from emaos.providers.tokens import CALL_SECONDS, size_of
from emaos.spec.models import Model, Tokens
from emaos.store.budget import FULL_WIDTH, Hold, Ledger, NoRoomYet, today
from emaos.store.run_store import RunStore

WAIT_SECONDS = 5


def embed(deployment: Deployment, tenant: str, model: Model, texts: Sequence[str]) -> Vectors:
    ledger, at_most = Ledger(RunStore(deployment, tenant, run_id="")), size_of(*texts)
    hold = _reserve(ledger, at_most, model.price.at_worst(at_most, 0))
    try:
        vectors, used = embedding.embed(model, texts)
    except Exception as error:  # Bedrock and the ONNX runtime each have their own.
        if isinstance(error, NotServed):
            ledger.release(hold)
        else:
            ledger.settle(hold, Tokens(input=at_most), hold.usd)
        raise UserError(f"cannot embed with {model.id}: {error}") from error
    ledger.settle(hold, tokens := Tokens(input=used), model.price.of(tokens))
    return vectors


def _reserve(ledger: Ledger, tokens: int, usd: Decimal) -> Hold:
    limit, nonce = environment().embedder_daily_usd, secrets.token_hex(8)
    caps = [today(limit)] if usd else []
    scopes, expires = [cap.scope for cap in caps], int(time.time() + CALL_SECONDS)
    hold = Hold(id=nonce, nonce=nonce, usd=usd, input=tokens, scopes=scopes, expires=expires)
    patiently = Retrying(
        retry=retry_if_exception_type(NoRoomYet),
        wait=wait_random(0.1, 0.5),
        stop=stop_after_delay(WAIT_SECONDS),
        reraise=True,
    )
    cap = f"the tenant's daily_usd is {limit.normalize():,f}"
    wanted = f"the {usd.normalize():,f} that this embedding may take"
    try:
        patiently(ledger.reserve, hold, caps, FULL_WIDTH)
    except NoRoomYet as full:
        cause = f"{cap}, and the calls in flight leave no room for {wanted}"
        raise UserError(cause, fix="try again when they have ended") from full
    except Interrupted as spent:
        cause = f"{cap}, and today's spending leaves no room for {wanted}"
        raise UserError(cause, fix="try again tomorrow (UTC), or raise it in emaos.yaml") from spent
    return hold
