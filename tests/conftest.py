import gc
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.forking import Forked, read_at_start, run_agent

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def environment(**extra):
    """The environment of a child process: this checkout, no Hub, none of the user's secrets."""
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_TOKEN")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each child compiles the product anew.
    return {**inherited, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", **extra}


def pytest_configure():
    os.environ.update(environment())
    gc.set_threshold(100_000)  # As the command line does, for torch's import.


def pytest_collection_finish():
    gc.freeze()  # Each run collects several times, and would walk all of torch's objects.


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """Tests that share a trained fixture go to one worker, so that it is trained once."""
    for item in items:
        if "learnt_once" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("learnt"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def command(*args):
    return [sys.executable, "-m", "agent", *map(str, args)]


@pytest.fixture(scope="session")
def run_command():
    """Run the command line to its end: forked, unless its environment needs a new interpreter."""
    usual = read_at_start(environment())

    def run(args, **options):
        if read_at_start(options["env"]) != usual:
            return subprocess.run(
                command(*args), **options, capture_output=True, text=True, timeout=300
            )
        with Forked(run_agent, *args, **options) as child:
            return subprocess.CompletedProcess(args, child.wait(), child.stdout, child.stderr)

    return run


@pytest.fixture
def cli(tmp_path, run_command):
    """Run the real command line in the test's folder, and check its exit code."""

    def run(*args, code=0, input="", **env):
        result = run_command(args, cwd=tmp_path, env=environment(**env), input=input)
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


@pytest.fixture(scope="session")
def learnt_once(tmp_path_factory):
    from tests.project import train_to_recall

    project = train_to_recall(tmp_path_factory.mktemp("learnt"), tmp_path_factory.mktemp("base"))
    shutil.copytree(project.folder, f"{project.folder}-saved", symlinks=True)
    return project


@pytest.fixture
def learnt(learnt_once):
    """A project whose tiny model has really learnt its pages, as its first run left it."""
    shutil.rmtree(learnt_once.folder)
    shutil.copytree(f"{learnt_once.folder}-saved", learnt_once.folder, symlinks=True)
    learnt_once.config = json.loads((learnt_once.folder / "config.json").read_text())
    return learnt_once


@pytest.fixture
def project(tmp_path, tiny_model):
    from tests.project import Project

    return Project(tmp_path, tiny_model)
