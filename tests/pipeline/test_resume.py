import signal
import subprocess
import sys

import pytest

from agent.pipeline import run as pipeline
from agent.runs import finalize
from tests.conftest import environment

# Dies with half of the third checkpoint on disk.
KILLED_WHILE_SAVING = """
import os, signal, torch, agent
save, saves = torch.save, []
def dying(state, file):
    save(state, file)
    saves.append(file)
    if len(saves) == 3:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)
torch.save = dying
agent.train("corpus")
"""


@pytest.fixture(params=[False, True], ids=["pages", "lessons"])
def unbroken(project, request):
    """The loss of each step in a run that nothing disturbs."""
    project.set(max_steps=40, save_steps=3)
    project.set("study", enabled=request.param)
    project.train()
    return [event["loss"] for event in project.events("step")]


def resumed_losses(project):
    history = []
    result = project.train(lambda *call: history.append(call[3]["loss_history"]), resume=True)
    assert (result.status, len(project.runs)) == ("promoted", 2)
    # A GPU sums in no fixed order.
    exact = project.events("plan")[0]["device"] == "cpu"
    return pytest.approx(history[-1], rel=0 if exact else 0.01, abs=0)


def test_a_killed_run_resumes_to_the_same_losses(project, unbroken):
    with project.start("train", "corpus") as child:
        project.wait_for(child, lambda: len(project.runs) == 2 and len(project.events("step")) > 13)
        child.kill()
    assert 3 <= len(list(project.runs[1].checkpoints.glob("step-*"))) <= 4
    with project.runs[1].events.open("a") as events:
        events.write('{"ts": 1, "type": "st')
    project.write("Team.md", "Edited since the snapshot.")
    project.set(lora_r=2)
    assert unbroken == resumed_losses(project)
    assert "Ignored: training.lora_r" in project.events("note")[0]["message"]


@pytest.mark.parametrize("unbroken", [False], indirect=True)
def test_a_run_killed_in_a_save_resumes_to_the_same_losses(project, unbroken):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING], cwd=project.folder, env=environment()
    )
    assert killed.returncode == -signal.SIGKILL
    assert len(list(project.runs[1].checkpoints.glob(".*partial"))) == 1
    assert unbroken == resumed_losses(project)


@pytest.mark.parametrize("unbroken", [False], indirect=True)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_pauses(project, unbroken, number):
    result = project.train(lambda step, *_: step == 7 and signal.raise_signal(number))
    assert (result.status, result.steps_completed) == ("paused", 7)
    assert project.events("checkpoint")[-1]["step"] == 7
    if number == signal.SIGTERM:  # A damaged checkpoint costs only the steps since the one before.
        (project.runs[1].checkpoints / "step-00000007.pt").write_bytes(b"PK")
    assert unbroken == resumed_losses(project)


@pytest.mark.parametrize("step", ["fsync", "use_model", "append_event", "drop_progress"])
def test_the_next_start_completes_a_promotion_that_a_crash_cut_short(project, monkeypatch, step):
    def crash(*args, **fields):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(pipeline if step == "use_model" else finalize, step, crash)
        project.train()
    finalize.recover(project.output)
    (run,) = project.runs
    assert (run.outcome(), project.current()) == ("promoted", run.id)
    assert not run.snapshot.exists()


@pytest.mark.parametrize("optimizer", ["adamw", "adamw8bit", "muon"])
def test_each_optimizer_learns_and_resumes_exactly(project, optimizer):
    # At this rank the matrices are large enough to be held in 8 bits.
    project.set(optimizer=optimizer, lora_r=64, max_steps=12)
    project.train()
    unbroken = [event["loss"] for event in project.events("step")]
    assert unbroken[-1] < 0.9 * unbroken[0]
    project.train(lambda step, *_: step == 5 and signal.raise_signal(signal.SIGTERM))
    assert unbroken == resumed_losses(project)
