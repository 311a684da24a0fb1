import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def environment(**extra):
    """The environment of a child process: this checkout, no Hub, none of the user's secrets."""
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_TOKEN")}
    return {**inherited, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", **extra}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def command(*args):
    return [sys.executable, "-m", "agent", *map(str, args)]


@pytest.fixture
def cli(tmp_path):
    """Run the real command line in the test's folder, and check its exit code."""

    def run(*args, code=0, input="", **env):
        result = subprocess.run(
            command(*args),
            cwd=tmp_path,
            env=environment(**env),
            input=input,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a random two-layer Qwen2."""
    from tests.tiny import build_model

    return build_model(tmp_path_factory.mktemp("tiny"))
