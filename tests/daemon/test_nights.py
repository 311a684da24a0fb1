"""Real nights: the Notion stand-in, a tiny model, and the daemon between them."""

import pytest

from agent.runs.events import read_events
from agent.runs.folders import list_runs
from tests.daemon.harness import configure, problems, quick_training, wait_for
from tests.notion_standin import StandIn


@pytest.fixture
def notion(tmp_path):
    with StandIn() as notion:
        configure(tmp_path, notion=notion.config)
        (tmp_path / ".env").write_text(f"NOTION_TOKEN={notion.token}\n")
        yield notion


def test_notion_becomes_a_promoted_adapter_on_schedule(
    serve, notion, webhook, tiny_model, tmp_path, output
):
    rooms = " ".join(f"Room {n} holds {n + 7} chairs." for n in range(6))
    home = notion.add_page("Handbook", f"The office opens at nine. {rooms}")
    notion.add_page("Releases", "The release goes out on Wednesday.", parent=home)
    configure(tmp_path, training={"model_name": tiny_model})  # The default recipe.
    daemon = serve()
    with daemon.slot_comes():
        assert daemon.status()["run"] is None

    live = daemon.until(lambda status: (status["step"] or 0) > 3 or status["problems"])
    assert not live["problems"]
    assert (live["state"], live["stage"]) == ("running", "training")
    assert live["eta_seconds"] > 0 and len(live["loss_history"]) == live["step"]
    done = daemon.settled()
    assert done["last_run"]["status"] == "promoted" and done["last_run"]["synced"]["added"] == 2
    assert done["loss_smoothed"][-1] < done["loss_history"][0] - 1
    events = {event["type"]: event for event in read_events(list_runs(output)[0].events)}
    assert live["total_steps"] == events["plan"]["total_steps"] == events["step"]["step"]
    assert all(events["trained"]["tokens"][kind] for kind in ("native", "lessons", "replay"))
    assert events["exam"]["passed"] and events["exam"]["scores"]["new"]["generated"]["total"]
    assert (output / "current" / "adapter_model.safetensors").is_file()
    assert daemon.http.get("/healthz").status_code == 200
    (body,) = wait_for(lambda: webhook)
    assert (body["status"], body["run"]) == ("promoted", done["current_model"]["id"])

    quiet = daemon.night()
    assert quiet["last_run"]["status"] == "unchanged" and not quiet["problems"]

    notion.fail("503")
    cut_off = daemon.night()
    assert cut_off["last_run"]["status"] == "unchanged" and list(problems(cut_off)) == ["sync"]
    assert cut_off["current_model"]["id"] == done["current_model"]["id"]
    assert wait_for(lambda: webhook[1:])[0]["sync_failed"]


def test_sigterm_checkpoints_and_the_next_daemon_resumes(
    serve, notion, tiny_model, tmp_path, output
):
    notion.add_page("Handbook", "The office opens at nine.")
    configure(tmp_path, **quick_training(tiny_model, max_steps=150))
    daemon = serve()
    daemon.press("run")
    child = daemon.child("training")
    daemon.until(lambda status: status["step"])
    assert daemon.stop() == 0 and not child.is_running()
    (run,) = list_runs(output)
    assert run.outcome() == "paused" and any(run.checkpoints.iterdir())

    assert serve().settled()["current_model"]["id"] == run.id
    steps = [event["step"] for event in read_events(run.events) if event["type"] == "step"]
    assert steps == list(range(1, 151)) and not run.checkpoints.exists()
