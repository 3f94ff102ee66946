import os
from functools import cache
from pathlib import Path

from emaos.base.deployment import Deployment
from emaos.entry.handling import Notice, handles
from emaos.entry.otlp.export import export
from emaos.spec.settings import Otlp, Settings
from emaos.store.run_store import RunStore


@cache
def _receiver() -> Otlp | None:
    project = os.environ.get("EMAOS_PROJECT_DIR", "/opt/python/emaos_project")
    return Settings.load(Path(project, "emaos.yaml")).otlp


@handles(Notice)
def handler(deployment: Deployment, event: Notice) -> None:
    if receiver := _receiver():
        export(RunStore(deployment, event.tenant, event.run_id), receiver)
