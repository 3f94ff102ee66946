"""Short-lived tokens that tell a tool's downstream service whom a run acts for."""

import base64
import time
from functools import cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import load_der_public_key

from emaos.base.deployment import Deployment
from emaos.base.encoding import to_json
from emaos.base.errors import Forbidden
from emaos.store.run_store import RunStore

LIFE_SECONDS = 300


def issue(store: RunStore) -> str:
    """A JWT for whoever started the run. Who that is comes from the run's record alone."""
    run, deployment, now = store.run(), store.deployment, int(time.time())
    if run.status != "running" or not run.caller:
        raise Forbidden(f"run '{run.id}' is {run.status}, so it gets no token")
    header = {"alg": "ES256", "typ": "JWT", "kid": deployment.resources.token_key}
    claims = {
        "iss": f"emaos:{deployment.resources.name}",
        "sub": run.caller,
        "tenant": run.tenant,
        "run_id": run.id,
        "workflow": run.workflow,
        "iat": now,
        "exp": now + LIFE_SECONDS,
    }
    message = ".".join(_encoded(to_json(part).encode()) for part in (header, claims))
    signature = deployment.sign(deployment.resources.token_key, message.encode())
    r, s = utils.decode_dss_signature(signature)
    return f"{message}.{_encoded(r.to_bytes(32) + s.to_bytes(32))}"


@cache
def key_set(deployment: Deployment) -> dict[str, Any]:
    """The JSON Web Key Set that verifies these tokens."""
    key_id = deployment.resources.token_key
    key = load_der_public_key(deployment.client("kms").get_public_key(KeyId=key_id)["PublicKey"])
    assert isinstance(key, ec.EllipticCurvePublicKey)
    point = key.public_numbers()
    coordinates = {"x": _encoded(point.x.to_bytes(32)), "y": _encoded(point.y.to_bytes(32))}
    kind = {"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig"}
    return {"keys": [{**kind, "kid": key_id, **coordinates}]}


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
