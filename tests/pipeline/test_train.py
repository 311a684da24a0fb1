import json
import shutil
import signal
import time

import pytest

import agent
from agent.config import load_config
from agent.errors import InputError
from agent.pipeline.run import RunOptions, run_pipeline
from agent.storage import locked
from tests.conftest import ROOT


def test_train_lowers_the_loss_promotes_and_leaves_only_the_adapter(project, cli):
    printed = cli("train", "corpus", "--set", "training.max_steps=30").stdout
    steps, (run,) = project.events("step"), project.runs
    assert [event["step"] for event in steps] == list(range(1, 31))
    assert steps[-1]["loss"] < 0.8 * steps[0]["loss"]
    assert steps[0]["eta_seconds"] > steps[-1]["eta_seconds"] == 0
    assert "step 30/30" in printed
    assert "\x1b" not in printed
    assert str((project.output / "current").readlink()) == f"runs/{run.id}/adapter"
    assert run.outcome() == "promoted"
    assert not run.snapshot.exists()
    assert not run.checkpoints.exists()


def test_the_callback_sees_each_step_and_cannot_stop_training(project, caplog):
    calls = []

    def callback(step, loss, total_steps, info):
        calls.append((step, loss, total_steps, info))
        raise ValueError("a bug of the caller's")

    result = project.train(callback)
    assert (result.status, result.steps_completed) == ("promoted", 6)
    assert calls[-1][:3] == (6, result.final_loss, 6)
    assert calls[-1][3]["loss_history"] == [call[1] for call in calls]
    assert {"eta_seconds", "elapsed_seconds", "learning_rate"} <= calls[0][3].keys()
    assert "a bug of the caller's" in caplog.text


def test_a_dry_run_needs_no_weights_and_writes_nothing(project, cli, tiny_model):
    shutil.copytree(
        tiny_model, project.folder / "m", ignore=shutil.ignore_patterns("*.safetensors")
    )
    project.set(model_name="m")
    plan = json.loads(cli("train", "corpus", "--dry-run", "--json").stdout)
    assert (plan["pages"], plan["steps"]) == (3, 6)
    assert plan["corpus_tokens"] > 100
    assert plan["memory_bytes"] > 0
    assert not project.output.exists()
    project.set("corpus", weights={"*": 0})
    assert "the weight 0" in cli("train", "corpus", "--dry-run", code=2).stderr


def test_a_model_that_cannot_be_had_is_a_clear_error(project, cli):
    error = cli("train", "corpus", "--set", "training.model_name=no/such", code=1).stderr
    assert "no/such is not cached" in error
    assert "Traceback" not in error
    assert project.runs[-1].outcome() == "failed"


def test_an_unreadable_file_is_named_before_a_run_starts(project, cli):
    project.write("bad.hldp", "[QUOTE]open")
    assert "bad.hldp: line 1: [QUOTE] is never closed" in cli("train", "corpus", code=2).stderr
    assert not project.runs


def test_a_second_writer_is_told_who_holds_the_folder(project, cli):
    with locked(project.output, "training"):
        assert "is in use by process" in cli("train", "corpus", code=1).stderr


def test_a_model_from_another_folder_is_replaced_only_on_request(project):
    project.train()
    other, config = project.corpus / "notes", project.folder / "config.json"
    assert agent.train(other, config).status == "kept"
    assert project.current() == project.runs[0].id
    assert agent.train(other, config, promote=True).status == "promoted"
    assert project.current() == project.runs[2].id


def test_old_models_are_pruned_but_not_the_current_or_the_previous(project):
    project.set(keep_models=1, max_steps=1)
    for _ in range(4):
        project.train()
    assert [run.adapter.exists() for run in project.runs] == [False, False, True, True]


def test_held_out_pages_get_a_validation_loss(project):
    project.set(validation_fraction=0.3, max_steps=40)
    project.train()
    (event,) = project.events("validation")
    assert event["pages"] == 1
    assert event["loss"] > project.events("step")[-1]["loss"]


def test_a_run_that_diverges_is_never_promoted(project):
    project.train()
    project.set(learning_rate=1e30)
    result = project.train()
    assert result.status == "failed"
    assert "not finite" in result.message
    assert project.current() == project.runs[0].id
    assert not project.runs[1].resumable()


@pytest.fixture
def pass_a_second(monkeypatch):
    """Stops the system's clock. It moves when this is called, as a progress callback is."""
    now = time.time()

    def read():
        nonlocal now
        now += 1e-6  # No two readings are equal.
        return now

    def advance(*_):
        nonlocal now
        now += 1

    monkeypatch.setattr(time, "time", read)
    monkeypatch.setattr(time, "monotonic", read)
    return advance


def test_an_automatic_length_is_cut_to_end_decayed_within_max_minutes(project, pass_a_second):
    project.write("Long.md", "Some words on a long page. " * 3000)
    project.set(max_steps=None, max_minutes=1)
    result = project.train(pass_a_second)
    steps = project.events("step")
    assert result.status == "promoted"
    assert (
        40 < len(steps) == steps[-1]["total_steps"] <= 60 < project.events("plan")[0]["total_steps"]
    )
    assert steps[-1]["learning_rate"] < 0.05 * max(step["learning_rate"] for step in steps)


def test_a_fixed_length_pauses_at_max_minutes_and_goes_on(project, pass_a_second):
    project.set(max_steps=70, max_minutes=1)
    result = project.train(pass_a_second)
    assert (result.status, project.events("finished")[0]["reason"]) == ("paused", "time")
    result = project.train(pass_a_second, resume=True)
    assert (result.status, result.steps_completed, len(project.runs)) == ("promoted", 70, 1)


def test_resume_with_nothing_to_resume_says_so(project):
    with pytest.raises(InputError, match="Leave out --resume"):
        project.train(resume=True)


def night(project, listener=lambda event: None):
    options = RunOptions(project.corpus, nightly=True, promote=True)
    return run_pipeline(load_config(project.folder / "config.json"), options, [listener]).status


def pause(event):
    if event.get("step") == 2 and event["type"] == "step":
        signal.raise_signal(signal.SIGTERM)


def test_a_night_trains_only_when_something_changed(project):
    assert [night(project), night(project)] == ["promoted", "unchanged"]
    project.write("Team.md", "# Team\n\nIt has a new lead.\n")
    assert night(project) == "promoted"
    assert project.events("corpus")[0]["changed"] == 1
    project.set(lora_r=4)
    assert night(project) == "promoted"


@pytest.mark.usefixtures("pass_a_second")
def test_a_run_that_was_cut_short_is_repeated_when_there_is_more_time(project):
    project.set(max_steps=None, max_minutes=1e-5)
    assert [night(project), night(project)] == ["promoted", "unchanged"]
    assert "Allow more time" in project.events("note", 0)[-1]["message"]
    project.set(max_minutes=30)
    assert [night(project), night(project)] == ["promoted", "unchanged"]


def test_a_night_resumes_a_paused_run_unless_it_holds_a_removed_page(project):
    assert [night(project, pause), night(project), len(project.runs)] == ["paused", "promoted", 1]
    project.set(seed=1)
    assert night(project, pause) == "paused"
    (project.corpus / "Team.md").unlink()
    assert night(project) == "promoted"
    assert [run.outcome() for run in project.runs] == ["promoted", "failed", "promoted"]
    assert not project.runs[1].snapshot.exists()


def test_the_sample_trains_until_there_is_another_page(project):
    shutil.copytree(ROOT / "corpus/sample", project.corpus / "sample")
    project.train()
    assert project.events("corpus")[0]["pages"] == 3
    assert agent.train(project.corpus / "sample", project.folder / "config.json").status == "kept"
    assert project.events("corpus")[0]["pages"] == 6
