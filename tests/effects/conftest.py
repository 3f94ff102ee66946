import pytest

from tests.support.bank import Bank


@pytest.fixture(scope="session")
def _bank():
    with Bank() as bank:
        yield bank


@pytest.fixture
def bank(_bank, app, tmp_path):
    _bank.reset()
    _bank.open_for(app, tmp_path / "project")
    return _bank
