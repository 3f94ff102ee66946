from pydantic import BaseModel

from emaos.base.deployment import Deployment
from emaos.entry.handling import handles
from emaos.store.run_store import RunStore
from emaos.toolhost.issuer import issue


class Asked(BaseModel):
    tenant: str
    run_id: str


class Issued(BaseModel):
    token: str


@handles
def handler(deployment: Deployment, asked: Asked) -> Issued:
    return Issued(token=issue(RunStore(deployment, asked.tenant, asked.run_id)))
