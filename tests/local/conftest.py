import pytest

from emaos_local.home import Home
from tests.local.bare import Bare


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMAOS_HOME", str(tmp_path_factory.mktemp("bare")))
        emulator = Bare(Home())
    yield emulator
    emulator.server.stop()
