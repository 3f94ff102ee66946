"""Tests go through the deployed local stack, with a scripted model in Bedrock's place."""

import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.harness import Harness
from tests.support.standin import StandIn

PROJECT = Path(__file__).parent / "project"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("AWS_", "EMAOS_"))]:
    if name not in ("AWS_CA_BUNDLE", "EMAOS_ENFORCE_IAM"):
        del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "EMAOS_OSV_URL": "off",
}
os.environ.setdefault("EMAOS_ENFORCE_IAM", "1")  # So that a missing permission fails a test.


@pytest.fixture(scope="session")
def standin():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def stack_environment(standin, tmp_path_factory):
    """The variables that select the one stack which the tests share."""
    from emaos_local import stack

    environment = {
        "EMAOS_HOME": str(tmp_path_factory.mktemp("home")),
        "EMAOS_PROVIDER": "bedrock",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": standin.url,
    }
    yield environment
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMAOS_HOME", environment["EMAOS_HOME"])
        stack.down()


@pytest.fixture
def app(stack_environment, standin, monkeypatch, tmp_path):
    """The shared stack with the project in tests/project, as a tenant of this test's own."""
    for name, value in stack_environment.items():
        monkeypatch.setenv(name, value)
    standin.reset()
    harness = Harness(PROJECT, f"t{uuid.uuid4().hex[:8]}", standin, tmp_path)
    yield harness
    harness.cancel_unfinished()
