import pytest

from tests.daemon.conftest import output, serve, watching
from tests.daemon.harness import Server
from tests.serving.office import furnish

__all__ = ["output", "serve", "watching"]


@pytest.fixture(scope="package")
def office(tmp_path_factory):
    """One daemon on the office's pages, for tests that leave it as they found it."""
    server = Server(furnish(tmp_path_factory.mktemp("office")))
    yield server
    server.kill()
