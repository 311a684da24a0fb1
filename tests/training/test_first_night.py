"""What can go wrong before the first step: the download, the weights and the driver."""

import shutil
import subprocess
import sys

import pytest

from agent.errors import InputError
from agent.model.base import load_base, pick_device
from agent.model.nvml import unusable_card
from tests.conftest import environment
from tests.training.hub import hub

# The Hub's client reads its settings on import, so each download needs a process.
LOCATE = """
import resource, sys
from agent.model.files import locate
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(locate("example/tiny", progress=print))
"""


def fetch(settings, most_bytes=2**40):
    command = [sys.executable, "-c", LOCATE, str(most_bytes)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True)


def test_a_download_goes_on_where_it_broke_off_and_is_checked(tmp_path, tiny_model):
    served, cache = shutil.copytree(tiny_model, tmp_path / "served"), tmp_path / "cache"
    weights = bytes(range(256)) * 50_000
    (served / "model.safetensors").write_bytes(weights)
    with hub(served, cache) as (settings, ranges):
        assert "try again" in fetch(settings, 5_000_000).stderr
        (part,) = cache.rglob("*.part")
        part.write_bytes(bytes(5_000_000))  # As after a power cut.
        assert "damaged" in fetch(settings).stderr
        fetch(settings, 1_000_000)
        *progress, folder = fetch(settings).stdout.splitlines()
    assert ranges == [None, "bytes=5000000-", None, "bytes=1000000-"]
    assert progress == ["11 12", "12 12"]
    assert (cache / folder / "model.safetensors").read_bytes() == weights
    assert not list(cache.rglob("*.part"))


def test_truncated_weights_are_named(tmp_path, tiny_model):
    folder = shutil.copytree(tiny_model, tmp_path / "base")
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{folder} are damaged.*Copy them again"):
        load_base(folder, pick_device("cpu"), False)


@pytest.fixture
def old_driver(monkeypatch):
    """NVML's answers on a machine with a 3090 and a driver for CUDA 12.2."""
    answers = {
        "nvmlInit": None,
        "nvmlShutdown": None,
        "nvmlDeviceGetHandleByIndex": "card",
        "nvmlDeviceGetName": "RTX 3090",
        "nvmlSystemGetDriverVersion": "535.104",
        "nvmlSystemGetCudaDriverVersion": 12020,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(f"pynvml.{name}", lambda *_, answer=answer: answer)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_card_that_torch_cannot_use_is_refused_with_the_driver(project, old_driver):
    with pytest.raises(InputError, match=r"RTX 3090.*535\.104.*580 or newer.*CUDA 12\.2"):
        project.train()
    assert not project.events("step")
    project.set(device="cpu")
    assert project.train().status == "promoted"
    assert 0 <= project.events("plan")[0]["fast_path_error"] < 0.25


@pytest.mark.parametrize(("cuda", "advice"), [(None, "CPU alone"), ("12.8", "restart")])
def test_other_causes_of_an_unusable_card_are_told_apart(old_driver, cuda, advice):
    assert advice in unusable_card(None, cuda)
