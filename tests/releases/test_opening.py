"""What each release stored opens whole, also after the project has moved."""

import json
import shutil

import pytest

from agent.pipeline.result import step_events
from agent.runs.folders import list_runs
from tests.notion_standin import StandIn
from tests.releases.make import HERE, QUESTION, fill


@pytest.fixture(params=sorted(path.parent.name for path in HERE.glob("*/config.json")))
def hldp(request, cli, tmp_path):
    shutil.copytree(HERE / request.param, tmp_path, symlinks=True, dirs_exist_ok=True)

    def run(*args, **env):
        printed = cli(*args, HF_HUB_CACHE=str(tmp_path / "hub"), **env).stdout
        return json.loads(printed) if "--json" in args else printed

    return run


def test_its_models_are_listed_and_answer(hldp):
    first, second = hldp("models", "--json")
    assert (first["current"], second["current"]) == (True, False)
    assert (first["pages"], first["removed_pages"]) == (4, 0)
    assert first["generated"]["total"]
    status = hldp("status", "--json")
    assert (status["state"], status["step"], status["daemon"]["paused"]) == ("paused", 5, True)
    assert hldp("ask", QUESTION, "--json")["answer"] == "The office opens at 9:15.\nBe kind."


def test_its_paused_run_goes_on_from_its_checkpoint(hldp, tmp_path):
    assert "Resuming" in hldp("run")
    first, _, resumed = list_runs(tmp_path / "output")
    assert resumed.outcome() == "promoted"
    assert resumed.events.read_text().count('"type": "step"') == 12
    losses = [[event["loss"] for event in step_events(run)] for run in (first, resumed)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_its_sync_index_and_exclusions_hold(hldp):
    with StandIn() as notion:
        fill(notion)
        options = [f"--set=notion.{key}={value}" for key, value in notion.config.items()]
        report = hldp("sync", "--json", *options, NOTION_TOKEN=notion.token)
    assert [report[key] for key in ("added", "changed", "removed", "unchanged")] == [0, 0, 0, 3]


def test_forget_finds_all_that_it_stored(hldp, tmp_path):
    hldp("forget", "Lunch", "--yes")
    assert not (tmp_path / "served").exists()
    assert hldp("models", "--json") == []
    stored = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in stored if b"Thursdays" in file.read_bytes()]
