from agent.daemon.constants import KEPT_RUNS
from agent.daemon.housekeeping import tidy
from agent.daemon.machine import disk_shortage, free_disk
from agent.daemon.report import Report
from agent.runs.folders import list_runs
from agent.runs.models import stored_models, use_model
from tests.daemon.records import exam, finished, training, write_run


def test_old_runs_go_unless_they_are_still_needed(output):
    current = write_run(output, [finished("promoted")], 900, adapter=True)
    use_model(output, current.id)
    write_run(output, [finished("promoted")], 800)
    resumable = write_run(output, [finished("paused")], 700)
    resumable.snapshot.mkdir()
    last_completed = write_run(output, [finished("rejected")], 600)
    ages = range(KEPT_RUNS + 2, 0, -1)
    quiet = [write_run(output, [finished("unchanged")], days) for days in ages]
    tidy(output, keep_models=5)
    assert list_runs(output) == [current, resumable, last_completed, *quiet[2:]]
    assert len(list((output / "runs").iterdir())) == KEPT_RUNS + 3


def test_lowering_keep_models_frees_space_before_the_next_run(output):
    runs = [write_run(output, [finished("promoted")], days, adapter=True) for days in (3, 2, 1)]
    use_model(output, runs[-1].id)
    tidy(output, keep_models=1)
    assert stored_models(output) == runs[-1:]


def test_an_old_runs_steps_are_thinned_and_its_history_stays_the_same(output):
    events = [*training(5000), exam(120), finished("promoted")]
    old, newest = write_run(output, events, 2), write_run(output, events, 1)
    report, whole = Report(output), newest.events.read_bytes()
    history, curve = report.history(), report.curve(old.id)
    tidy(output, keep_models=5)
    assert old.events.stat().st_size < len(whole) / 10 and newest.events.read_bytes() == whole
    assert report.history() == history
    assert report.curve(old.id)["loss_history"] == curve["loss_history"]


def test_the_disk_must_hold_the_checkpoints_of_a_model_like_the_last(output):
    run = write_run(output, [finished("promoted")], 1, adapter=True)
    assert disk_shortage(output) is None
    with (run.adapter / "adapter_model.safetensors").open("wb") as sparse:
        sparse.truncate(free_disk(output) // 10)
    assert "The disk is too full" in disk_shortage(output)
