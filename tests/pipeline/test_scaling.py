import json
import os
import signal

import psutil
import pytest

from tests.conftest import free_port
from tests.forking import run_module
from tests.project import Project

pytestmark = pytest.mark.xdist_group("scaling")  # They share `alone`.
STEPS = 30
# With pages this short, a step holds one document, or two, or three: one process is often idle.
SETTINGS = {"max_steps": STEPS, "batch_size": 1, "max_seq_length": 96, "save_steps": 4}


def losses(project):
    by_step = {event["step"]: event["loss"] for event in project.events("step")}
    return pytest.approx(list(by_step.values()), rel=2e-3)


@pytest.fixture
def project(project):
    project.set(**SETTINGS, device="cpu")
    project.set("study", enabled=True)
    return project


@pytest.fixture(scope="module")
def alone(tmp_path_factory, tiny_model):
    """The loss of each step in one process."""
    project = Project(tmp_path_factory.mktemp("alone"), tiny_model)
    project.set(**SETTINGS, device="cpu")
    project.set("study", enabled=True)
    project.train()
    return [event["loss"] for event in project.events("step")]


@pytest.mark.parametrize("launcher", ["torchrun", "accelerate"])
def test_two_launched_processes_give_the_losses_of_one(project, alone, launcher):
    module, options = {
        "torchrun": (
            "torch.distributed.run",
            "--nproc-per-node=2 --master-addr=127.0.0.1 --master-port",
        ),
        "accelerate": (
            "accelerate.commands.accelerate_cli",
            "launch --multi_gpu --num_processes=2 --main_process_port",
        ),
    }[launcher]
    args = *options.split(), free_port(), "-m", "agent", "train", "corpus", "--json"
    with project.fork(module, *args, function=run_module, GLOO_SOCKET_IFNAME="lo") as child:
        assert child.wait() == 0, child.stderr
        assert json.loads(child.stdout)["status"] == "promoted"
    assert (len(project.runs), len(project.events("step"))) == (1, STEPS)
    assert project.events("plan")[0]["processes"] == 2
    assert alone == losses(project)


def test_a_night_starts_its_processes_fails_when_one_dies_and_goes_on_without_it(project, alone):
    project.set(processes=2)
    with project.fork("run") as child:
        project.wait_for(child, lambda: project.events("checkpoint"))
        (worker,) = psutil.Process(child.pid).children()
        worker.kill()
        assert child.wait(60) == 1
    assert "Another process of this run died" in project.events("finished")[-1]["message"]
    project.set(processes=1)
    assert project.train(resume=True).status == "promoted"
    assert [event["processes"] for event in project.events("plan")] == [2, 1]
    assert alone == losses(project)


def test_deepspeed_gives_the_same_losses_and_resumes_with_another_number(project, alone):
    project.set(processes=2, deepspeed=True)
    with project.fork("train", "corpus") as child:
        project.wait_for(child, lambda: len(project.events("step")) > 5)
        workers = psutil.Process(child.pid).children()
        for process in (child, *workers):  # As Ctrl-C does.
            os.kill(process.pid, signal.SIGINT)
        child.wait()
    assert project.events("finished")[-1]["status"] == "paused"
    assert not any(worker.is_running() for worker in workers)
    project.set(processes=1)
    with project.fork("train", "corpus", "--resume", "--json") as child:
        assert child.wait() == 0 and json.loads(child.stdout)["status"] == "promoted"
    assert alone == losses(project)


def test_machines_with_different_batches_are_refused(project):
    place = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    place |= {"LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "lo"}
    with (
        project.fork("train", "corpus", "--set=training.batch_size=1", RANK="0", **place) as first,
        project.fork("train", "corpus", "--set=training.batch_size=2", RANK="1", **place) as second,
    ):
        for child in (first, second):
            assert child.wait() == 2 and "same config" in child.stderr
    assert not project.runs


@pytest.mark.parametrize(
    ("setting", "launcher", "message"),
    [
        ("processes=3", {}, "the launcher started 2"),
        ("gradient_accumulation=2", {"ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "4"}, "4 accum"),
        ("deepspeed=true", {"ACCELERATE_DEEPSPEED_ZERO_STAGE": "3"}, "stage 2"),
        ("optimizer=adamw8bit", {"ACCELERATE_USE_DEEPSPEED": "true"}, "cannot slice"),
    ],
)
def test_a_launcher_that_contradicts_the_config_is_refused(
    project, cli, setting, launcher, message
):
    place = {"WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}
    refused = cli("train", "corpus", f"--set=training.{setting}", code=2, **place, **launcher)
    assert message in refused.stderr
    assert not project.runs
