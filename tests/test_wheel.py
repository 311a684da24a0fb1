"""The wheel, installed outside the checkout. Its libraries are borrowed from this environment."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions

import httpx
import pytest

from tests.conftest import ROOT, environment
from tests.test_layout import imports


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The console script of a wheel that was built from the source archive."""
    folder = tmp_path_factory.mktemp("release")
    source, env = folder / "source", folder / "env"
    for name in ("agent", "dashboard", "corpus/sample"):
        shutil.copytree(ROOT / name, source / name, symlinks=True)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True)
    (wheel,) = source.glob("dist/*.whl")
    venv.create(env)
    pip = [sys.executable, "-m", "pip", "--python", env / "bin/python"]
    # With this checkout on the path, pip would take the package for installed.
    alone = environment(PYTHONPATH="")
    subprocess.run([*pip, "install", "--no-deps", "--no-index", wheel], check=True, env=alone)
    (site,) = env.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    return env / "bin/hldp-agent"


def test_init_demo_train_and_serve_work_from_the_wheel(installed, tmp_path, tiny_model):
    home = tmp_path / "我的 wiki"
    home.mkdir()
    options = {"cwd": home, "env": environment(PYTHONPATH=""), "text": True}
    small = [f"--set=training.model_name={tiny_model}", "--set=training.max_steps=3"]

    def hldp(*args):
        return subprocess.check_output([installed, *args], **options)

    assert re.fullmatch(r"hldp-agent \d+\.\d+\.\d+\S*\n", hldp("--version"))
    hldp("init", *small, "--set=dashboard.port=0")
    assert sorted(os.listdir(home / "corpus/sample")) == sorted(os.listdir(ROOT / "corpus/sample"))
    assert hldp("demo", *small).count("after:") == 5
    assert json.loads(hldp("train", "corpus", "--json"))["status"] == "promoted"
    with subprocess.Popen([installed, "serve"], stdout=subprocess.PIPE, **options) as daemon:
        try:
            url = daemon.stdout.readline().split()[1]
            token = daemon.stdout.readline().partition("?token=")[2].strip()
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
                http.headers["Authorization"] = f"Bearer {token}"
                assert "<title>" in http.get("/").text
                files = [f"/static/{file.name}" for file in (ROOT / "dashboard/static").iterdir()]
                assert all(http.get(path).is_success for path in [*files, "/charts/uPlot.iife.js"])
                assert http.post("/api/pages", json={"query": "Ferncombe"}).json()["pages"]
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["deepspeed"]]
    declared = {re.match(r"[\w-]+", line)[0] for line in wanted}
    declared |= {"werkzeug", "pydantic-core"}  # Flask and pydantic each bring their own.
    modules = {parts[0] for top in ("agent", "dashboard") for parts in imports(ROOT / top)}
    owners = packages_distributions()
    needed = {
        owners[module][0].lower().replace("_", "-")
        for module in modules - sys.stdlib_module_names - {"agent", "dashboard"}
    }
    assert needed <= declared
