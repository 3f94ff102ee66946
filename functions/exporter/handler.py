from functools import cache

from emaos.base.deployment import Deployment
from emaos.base.environment import environment
from emaos.entry.handling import Notice, handles
from emaos.entry.otlp import export
from emaos.spec.settings import Otlp, Settings
from emaos.store.run_store import RunStore


@cache
def _receiver() -> Otlp | None:
    return Settings.load(environment().project_dir / "emaos.yaml").otlp


@handles
def handler(deployment: Deployment, event: Notice) -> None:
    if receiver := _receiver():
        export(RunStore(deployment, event.tenant, event.run_id), receiver)
