from pathlib import Path

import pytest

from emaos import Client
from emaos.store.tenants import TenantStore
from tests.http.callers import Api, Bucket

PROJECT = Path(__file__).parent / "project"


@pytest.fixture
def app(app):
    """The shared stack, with this folder's project deployed."""
    app.project, app.client = PROJECT, Client(project=PROJECT, tenant=app.tenant, by="tester")
    app.service = app.client.service(app.client.project)
    app.store = TenantStore(app.service.deployment, app.tenant)
    return app


@pytest.fixture
def api(app):
    return Api.of(app.tenant)


@pytest.fixture
def bucket(app):
    return Bucket(app.tenant)
