import json
import shutil

import httpx
import pytest

from agent.config import make_config
from agent.daemon.web import watch
from tests.daemon.harness import Server, configure, listening
from tests.daemon.nights import night
from tests.project import Project


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, tiny_model):
    project = Project(tmp_path_factory.mktemp("trained"), tiny_model)
    assert night(project) == "promoted"
    return project


@pytest.fixture
def trained(project, trained_once):
    """Gives `project` the output of its first night."""
    shutil.copytree(trained_once.output, project.output, symlinks=True)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def serve(tmp_path):
    """Start `serve`, or `dashboard`, in the test's folder."""
    servers = []

    def start(*args, **options):
        servers.append(Server(tmp_path, *args, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def webhook(tmp_path):
    """The bodies that the daemon posts."""
    bodies = []
    with listening(lambda body: bodies.append(json.loads(body)) or 204) as url:
        configure(tmp_path, schedule={"webhook_url": url})
        yield bodies


@pytest.fixture
def watching(tmp_path, monkeypatch):
    """A client of the read-only dashboard, served from this process."""
    monkeypatch.setenv("DASHBOARD_TOKEN", "t")
    headers = {"Authorization": "Bearer t"}
    config = make_config({"dashboard": {"port": 0}}, tmp_path)
    with (
        watch(config) as url,
        httpx.Client(base_url=url, headers=headers, trust_env=False) as client,
    ):
        yield client
