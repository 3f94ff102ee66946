from emaos.audit.log import seal
from emaos.base.deployment import Deployment
from emaos.entry.handling import Notice, handles
from emaos.store.run_store import RunStore


@handles
def handler(deployment: Deployment, event: Notice) -> None:
    seal(RunStore(deployment, event.tenant, event.run_id))
