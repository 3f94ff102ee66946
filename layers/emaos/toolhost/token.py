"""Asking the issuer for a run's token. The tools' role cannot sign one itself."""

import json
from threading import Lock

from cachetools import TTLCache, cached

from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.base.environment import environment
from emaos.base.errors import Forbidden
from emaos.toolhost.secrets import conceal

REUSE_SECONDS = 120


@cached(TTLCache(256, REUSE_SECONDS), lock=Lock())
def token_for(deployment: Deployment, tenant: str, run_id: str) -> str:
    reply = deployment.client("lambda").invoke(
        FunctionName=environment().issuer,
        Payload=to_json({"tenant": tenant, "run_id": run_id}),
    )
    answer = json.load(reply["Payload"])
    if "FunctionError" in reply:
        raise Forbidden(f"no token was issued: {answer['errorMessage']}")
    conceal(answer["token"].rpartition(".")[2])
    return conceal(answer["token"])
