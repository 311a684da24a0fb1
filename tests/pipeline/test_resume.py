import signal
from itertools import count

import pytest

from agent.runs.finalize import recover
from tests.pipeline.crashes import die_after_the_verdict, die_in_a_save
from tests.project import Project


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
    with project.fork("train", "corpus") as child:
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
    size = (project.runs[0].adapter / "adapter_model.safetensors").stat().st_size
    with project.fork(8, size, function=die_in_a_save) as child:
        assert child.wait() == -signal.SIGXFSZ
    (torn,) = project.runs[1].checkpoints.glob(".*partial")
    assert "step-00000009" in torn.name and torn.stat().st_size == size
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


def test_the_next_start_completes_a_promotion_that_a_crash_cut_short(tmp_path, tiny_model):
    for changes in count():
        project = Project(tmp_path / str(changes), tiny_model)
        project.set(max_steps=1)
        with project.fork(changes, function=die_after_the_verdict) as child:
            if child.wait() != -signal.SIGKILL:
                assert child.wait() == 0 and changes >= 5, child.stderr
                return
        recover(project.output)
        (run,) = project.runs
        assert (run.outcome(), project.current()) == ("promoted", run.id)
        assert not run.snapshot.exists() and not run.checkpoints.exists()


@pytest.mark.parametrize("optimizer", ["adamw", "adamw8bit", "muon"])
def test_each_optimizer_learns_and_resumes_exactly(project, optimizer):
    # At this rank the matrices are large enough to be held in 8 bits.
    project.set(optimizer=optimizer, lora_r=64, max_steps=12)
    project.train()
    unbroken = [event["loss"] for event in project.events("step")]
    assert unbroken[-1] < 0.9 * unbroken[0]
    project.train(lambda step, *_: step == 5 and signal.raise_signal(signal.SIGTERM))
    assert unbroken == resumed_losses(project)
