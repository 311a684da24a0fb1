"""What `status`, `/api/status` and `/healthz` say follows the files, not the last run's message."""

import json
import os
import shutil
import time

import pytest

from agent.pipeline.page_changes import MOST_READS
from agent.runs.models import use_model
from tests.daemon.harness import problems
from tests.daemon.nights import at_step, look, night, pause
from tests.notion_standin import StandIn


@pytest.fixture
def notion(project, monkeypatch):
    monkeypatch.delenv("NOTION_TOKEN", raising=False)
    with StandIn() as notion:
        notion.add_page("Handbook", "The office opens at nine.")
        project.set("notion", **notion.config)
        (project.folder / ".env").write_text(f"NOTION_TOKEN={notion.token}\n")
        yield notion


@pytest.mark.usefixtures("trained")
def test_a_rollback_is_told_and_outlasts_a_quiet_night(project, cli):
    project.write("Team.md", "# Team\n\nIt has a new lead.\n")
    night(project)
    old, new = project.runs
    cli("use", old.id)
    for _ in range(2):
        status = look(project)
        assert (status["title"], status["errors"]) == ("Rolled back", [])
        assert (status["model"]["id"], status["model"]["origin"]) == (old.id, "rolled_back")
        text = cli("status").stdout
        assert f"Run {old.id}, on" in text and f"rolled back to, in place of {new.id}" in text
        assert "Not in it: 1 page changed." in text
        assert night(project) == "unchanged"
    cli("use", new.id)
    assert look(project)["title"] == "Up to date"


@pytest.mark.usefixtures("trained")
def test_a_rollback_during_a_run_lasts(project):
    night(project, fresh=True)
    old = project.runs[0]
    assert (
        night(project, at_step(2, lambda: use_model(project.output, old.id)), fresh=True) == "kept"
    )
    assert (project.current(), night(project)) == (old.id, "unchanged")
    assert f"in place of {project.runs[2].id}" in look(project)["headline"]["detail"]
    project.write("Team.md", "# Team\n\nIt has a new lead.\n")
    assert (night(project), look(project)["title"]) == ("promoted", "Up to date")


def test_a_rejection_stays_until_a_model_passes_or_it_is_used_anyway(project, cli):
    project.set(learning_rate=300.0)
    project.set("exam", enabled=True)
    assert [night(project), night(project)] == ["rejected", "unchanged"]
    status = look(project)
    assert (status["title"], status["errors"]) == ("Needs attention", ["rejected"])
    assert status["headline"]["detail"] == "There is no current model."
    cli("use", project.runs[0].id)
    status = look(project)
    assert (status["errors"], status["model"]["origin"]) == ([], "chosen")
    assert "by your choice. It failed its exam" in status["headline"]["detail"]
    assert night(project, fresh=True) == "rejected" and look(project)["errors"] == ["rejected"]
    project.set("exam", enabled=False)
    assert night(project) == "promoted" and look(project)["errors"] == []


def test_a_resumed_run_names_the_base_that_it_trained(project, cli, tiny_model, tmp_path):
    assert night(project, pause) == "paused"
    project.set(model_name=str(shutil.copytree(tiny_model, tmp_path / "other")))
    assert "`train --resume`" in look(project)["headline"]["detail"]
    assert f"on {tiny_model}." in cli("train", "--resume").stdout
    status = look(project)
    assert status["current_model"]["model_name"] == status["model"]["base"] == str(tiny_model)
    assert status["title"] == "Changes are waiting"
    assert status["model"]["changed_settings"] == ["training.model_name"]
    assert night(project) == "promoted"
    assert look(project)["model"]["base"] == str(tmp_path / "other")


def test_a_page_added_during_a_pause_is_shown_as_waiting(project, notion):
    assert night(project, pause) == "paused"
    notion.add_page("Parking", "Park behind the mill.")
    assert night(project) == "promoted"
    status = look(project)
    assert status["title"] == "Changes are waiting"
    assert "1 page added" in status["headline"]["detail"]
    assert (night(project), look(project)["title"]) == ("promoted", "Up to date")


def test_edits_show_before_any_run_and_a_mere_touch_does_not(project):
    night(project)
    team = (project.corpus / "Team.md").read_text()
    project.write("Team.md", team)
    project.write("Empty.md", "")
    assert look(project)["title"] == "Up to date"
    project.set("corpus", weights={"Team.md": 3})
    assert look(project)["model"]["changed_settings"] == ["corpus.weights"]
    project.write("Team.md", "# Team\n\nIt has a new lead.\n")
    os.utime(project.corpus / "Team.md", (1, 1))
    project.write("New.md", "A new page.")
    project.set("corpus", weights={}, exclude=["Office.md"])
    assert look(project)["model"]["waiting"] == {"added": 1, "changed": 1, "removed": 1}


def test_more_new_files_than_are_read_are_all_counted(project):
    night(project)
    for number in range(MOST_READS + 20):
        project.write(f"rows/{number}.md", f"Row {number}.")
    assert look(project)["model"]["waiting"]["added"] == MOST_READS + 20


def test_a_wrong_first_token_fails_the_night_and_trains_no_sample(cli, project, notion):
    shutil.rmtree(project.corpus)
    cli("init")
    failure = cli("run", code=2, NOTION_TOKEN="wrong")
    assert "does not accept NOTION_TOKEN" in failure.stderr and "mirror" not in failure.stdout
    status = look(project)
    assert (status["last_run"]["status"], status["current_model"]) == ("failed", None)
    assert status["errors"] == ["sync"] and "NOTION_TOKEN" in problems(status)["sync"]["cause"]
    cli("sync")
    status = look(project)
    assert (status["title"], status["errors"]) == ("No current model", [])


def test_a_lost_token_is_an_error_until_a_sync_succeeds(project, notion, cli):
    night(project)
    (project.folder / ".env").unlink()
    assert night(project) == "unchanged"
    project.train()
    status = look(project)
    assert (status["title"], status["errors"]) == ("Needs attention", ["sync"])
    cli("sync", NOTION_TOKEN=notion.token)
    status = look(project)
    assert (status["title"], status["errors"]) == ("Up to date", [])


def test_syncing_can_be_turned_off_and_what_is_excluded_stays_out(project, notion):
    private = notion.add_page("Private")
    notion.add_page("Pay", "Oona earns ninety.", parent=private)
    night(project)
    (project.folder / ".env").unlink()
    night(project)
    assert "notion.enabled" in problems(look(project))["sync"]["cause"]
    project.set("notion", enabled=False, exclude=[private])
    assert look(project)["errors"] == []
    assert (night(project), look(project)["errors"]) == ("promoted", [])
    assert project.events("corpus")[0]["removed"] == 2 and not project.events("synced")


def test_the_daemon_misses_a_token_at_once_and_its_settings_count(project, notion, serve, cli):
    night(project)
    project.set("dashboard", port=0)
    project.set("schedule", sync_minutes=0)
    daemon = serve()
    assert daemon.status()["problems"] == []
    other = json.loads(cli("status", "--json", "--set", "training.lora_r=2").stdout)
    assert other["headline"]["kind"] == "up_to_date"
    (project.folder / ".env").unlink()
    assert "is not set" in problems(daemon.until(problems))["sync"]["cause"]
    project.set("notion", enabled=False)
    daemon.until(lambda status: not status["problems"])
    project.set("corpus", dir="elsewhere")
    daemon.until(lambda status: status["model"]["changed_settings"] == ["corpus.dir"])


def test_a_failed_export_is_an_error_until_an_export_succeeds(project, cli):
    project.set("export", to="corpus/served", format="merged")
    assert (night(project), look(project)["errors"]) == ("promoted", ["export"])
    project.set("export", to="served")
    assert look(project)["errors"] == ["export"]
    cli("export")
    assert (look(project)["title"], look(project)["errors"]) == ("Up to date", [])
    (project.corpus / ".notion.sqlite").write_text("Not a database. " * 99)
    assert look(project)["errors"] == ["corpus"]


def test_exclusions_that_match_nothing_are_problems(project, notion, cli):
    project.set("notion", exclude=["ab" * 16])
    project.set("corpus", exclude=["Ofice.md"])
    assert f"notion.exclude names {'ab' * 16}" in cli("run").stdout
    found = problems(look(project))
    assert "ab" * 16 in found["sync_warning"]["cause"] and "Ofice" in found["exclusion"]["cause"]
    project.set("notion", exclude=[])
    project.set("corpus", exclude=[])
    cli("sync")
    assert look(project)["problems"] == []


def test_a_run_cut_by_a_slow_spell_is_reported_and_made_up(project, monkeypatch):
    def slow_night():
        lost, clock = [], time.time
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: clock() + 3000 * len(lost))
            status = night(project, at_step(2, lambda: lost.append(1)))
        # The events were stamped by a clock that has now been set back.
        stamps = [json.loads(line) for line in project.runs[-1].events.read_text().splitlines()]
        lines = [json.dumps({**event, "ts": clock()}) + "\n" for event in stamps]
        project.runs[-1].events.write_text("".join(lines))
        return status

    project.set(max_steps=None, max_minutes=50)
    project.write("Long.md", "Some words on a long page. " * 20)
    assert slow_night() == "promoted"
    status = look(project)
    assert status["title"] == "Partly trained" and status["model"]["cut_short"]["done"] == 4
    assert "the next run trains it again" in problems(status)["cut_short"]["advice"]
    assert [night(project), night(project)] == ["promoted", "unchanged"]
    assert (look(project)["title"], look(project)["problems"]) == ("Up to date", [])

    project.set(seed=1)
    assert [slow_night() for _ in range(4)] == [*["promoted"] * 3, "unchanged"]
    assert "Raise schedule.window_hours" in problems(look(project))["cut_short"]["advice"]


def test_a_model_that_passes_with_fewer_right_is_not_called_no_worse(project):
    project.set("exam", enabled=True)
    night(project)
    marks = project.runs[0].load("marks")["marks"]
    missed = next(key for key, right in marks.items() if right is False)
    project.runs[0].store("marks", {"marks": marks | {missed: True}})
    assert night(project, fresh=True) == "promoted"
    assert "fewer right" in look(project)["current_model"]["exam"]["reason"]
