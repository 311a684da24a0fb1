"""After a night goes wrong, there is a way on that loses no more than it must."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from agent.config import load_config
from agent.errors import InputError
from agent.pipeline.run import RunOptions, run_pipeline
from tests.daemon.harness import problems
from tests.daemon.nights import at_step, look, night, pause
from tests.forking import run_agent
from tests.project import LEAD, Project


def die_in_a_night(step):
    kill = at_step(step, lambda: os.kill(os.getpid(), signal.SIGKILL))
    config = load_config()
    run_pipeline(config, RunOptions(config.corpus.dir, nightly=True, promote=True), [kill])


def killed(project, step):
    with project.fork(step, function=die_in_a_night) as child:
        assert child.wait() == -signal.SIGKILL


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize("save_steps", [None, 1], ids=["no checkpoint", "a checkpoint"])
def test_new_settings_replace_a_run_that_keeps_being_killed(
    project, tiny_model, tmp_path, save_steps
):
    project.set(save_steps=save_steps)
    for _ in range(3):
        killed(project, 2)
    advice = problems(look(project))["interrupted"]["advice"]
    assert ("from its last checkpoint" if save_steps else "no checkpoint") in advice
    smaller = str(shutil.copytree(tiny_model, tmp_path / "smaller"))
    project.set(model_name=smaller)
    assert night(project) == "promoted"
    dead, new = project.runs
    assert new.record().model_name == smaller and not dead.snapshot.exists()
    assert look(project)["title"] == "Up to date"


@pytest.mark.parametrize("name", ["train", "run"])
def test_fresh_abandons_an_unfinished_run_and_trains_though_nothing_changed(project, cli, name):
    assert night(project, pause) == "paused"
    for _ in range(2):
        assert json.loads(cli(name, "--fresh", "--json").stdout)["status"] == "promoted"
    assert [run.outcome() for run in project.runs] == ["failed", "promoted", "promoted"]
    assert not project.runs[0].checkpoints.exists()


@pytest.mark.usefixtures("trained")
def test_an_unfinished_run_whose_settings_were_taken_back_is_dropped(project):
    project.set(lora_r=2)
    killed(project, 2)
    project.set(lora_r=8)
    assert night(project) == "unchanged" and not project.runs[1].snapshot.exists()
    assert look(project)["title"] == "Up to date"


def test_an_unreadable_file_costs_a_paused_run_no_checkpoint(project):
    assert night(project, pause) == "paused"
    project.write("bad.hldp", "[QUOTE]open")
    for _ in range(4):
        with pytest.raises(InputError, match=r"bad\.hldp"):
            night(project)
    assert "from its last checkpoint" in problems(look(project))["failed"]["advice"]
    (project.corpus / "bad.hldp").unlink()
    assert (night(project), len(project.runs)) == ("promoted", 1)
    assert [event["step"] for event in project.events("step")] == [1, 2, 3, 4, 5, 6]


def test_truncated_caches_are_made_again(learnt, cli):
    def run(*args):
        for file in [
            *(learnt.output / "cache").iterdir(),
            *learnt.output.glob("runs/*/marks.json"),
        ]:
            truncate(file)
        result = cli(*args, "--config", learnt.folder / "config.json")
        assert "Traceback" not in result.stderr
        return result.stdout

    learnt.set(max_steps=2)
    cli("ask", LEAD, "--config", learnt.folder / "config.json")
    kinds = {file.name.partition("-")[0] for file in (learnt.output / "cache").iterdir()}
    assert {"search", "replay", "base"} <= kinds
    assert "Ada Quill" in run("ask", LEAD)
    assert "Exam" in run("train")
    assert "Forgotten" in run("forget", "Team", "--yes")


@pytest.mark.parametrize("name", ["manifest.json", "run.json"])
@pytest.mark.usefixtures("trained")
def test_a_truncated_record_is_named_with_a_way_out_that_works(project, cli, name):
    (run,) = project.runs
    truncate(run.folder / name)
    for args in (["models"], ["run"], ["forget", "Team", "--yes"]):
        error = cli(*args, code=1).stderr
        assert f"{run.folder / name} is damaged" in error and "Traceback" not in error
        assert f"delete {run.folder}" in error
    status = look(project)
    assert [name in each["cause"] for each in status["problems"]] == [True]
    assert status["errors"] == ["damaged"]
    shutil.rmtree(run.folder)
    assert (night(project), look(project)["title"]) == ("promoted", "Up to date")


@pytest.mark.parametrize("name", ["adapter_model.safetensors", "tokenizer.json"])
@pytest.mark.usefixtures("trained")
def test_a_truncated_adapter_is_named_and_the_next_night_replaces_it(project, cli, name):
    file = project.runs[0].adapter / name
    truncate(file)
    asking = ["ask", LEAD, "--closed-book"]
    for args in (asking, ["export", "--to", "out"], ["use", project.runs[0].id]):
        error = cli(*args, code=1).stderr
        assert (
            f"{file} is damaged" in error and "`run --fresh`" in error and "Traceback" not in error
        )
    assert look(project)["errors"] == ["damaged"]
    assert (night(project), look(project)["errors"]) == ("promoted", [])


def test_a_truncated_snapshot_costs_only_that_run(project):
    assert night(project, pause) == "paused"
    truncate(project.runs[0].snapshot / "pages.hldp")
    assert [night(project), night(project)] == ["failed", "promoted"]
    assert "snapshot is damaged" in project.events("finished", 0)[-1]["message"]


@pytest.mark.usefixtures("trained")
def test_a_copy_that_followed_the_links_works(project, cli, tiny_model, tmp_path_factory):
    project.set(seed=1)
    night(project)
    copy, other = (Project(tmp_path_factory.mktemp("copy"), tiny_model) for _ in range(2))
    for each in (copy, other):
        subprocess.check_call(["cp", "-rL", f"{project.folder}/.", each.folder])
    status = look(copy)
    assert (status["title"], status["model"]["id"]) == ("Up to date", project.current())
    assert copy.train().status == "promoted"
    assert (copy.output / "previous").resolve() == copy.runs[1].adapter
    assert copy.current() == copy.runs[2].id
    cli("forget", "Team", "--yes", "--config", other.folder / "config.json")
    assert list(other.folder.rglob("*.safetensors")) == []


def test_a_folder_of_the_users_in_place_of_the_link_is_named_and_kept(project, cli):
    (project.output / "current").mkdir(parents=True)
    (project.output / "current" / "mine.txt").touch()
    assert "Move it away" in cli("train", code=2).stderr
    assert (project.output / "current" / "mine.txt").exists() and not project.runs


def test_a_dry_run_tells_what_the_nightly_window_allows(project, cli):
    project.set(max_steps=None)
    assert "fits the 5-hour window" in cli("train", "--dry-run").stdout
    project.set("schedule", window_hours=1e-9)
    assert "cut to about 1 steps" in cli("train", "--dry-run").stdout
    project.set(max_steps=50)
    plan = json.loads(cli("train", "--dry-run", "--json").stdout)
    assert plan["nightly"]["steps"] == 50 and plan["nightly"]["nights"] > 1


def with_no_reader(*args):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as sys.stdout:
        run_agent(*args)


def test_a_closed_pipe_gets_no_advice_and_stops_no_run(project):
    for name in ("train", "status"):
        with project.fork(name, function=with_no_reader) as child:
            child.wait()
            assert child.stderr == "" and project.runs[0].outcome() == "promoted"
