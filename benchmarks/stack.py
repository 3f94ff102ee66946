"""A throwaway local stack with a scripted model, for a benchmark."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.harness import Harness
from tests.support.standin import StandIn

PROJECT = Path(__file__).parents[1] / "tests" / "project"
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@contextmanager
def scripted_stack(project: Path = PROJECT) -> Iterator[Harness]:
    from emaos_local import stack

    with tempfile.TemporaryDirectory() as folder, StandIn() as standin:
        os.environ.pop("EMAOS_STACK", None)
        os.environ |= OFFLINE | {"EMAOS_HOME": f"{folder}/home", "EMAOS_PROVIDER": "bedrock"}
        os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] = standin.url
        app = Harness(project, "bench", standin, Path(folder))
        try:
            stack.up(app.client.project)
            yield app
        finally:
            stack.down()


def machine() -> str:
    return f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
