"""Children that misbehave. Each is held in its sync by a silent Notion, so none loads torch."""

import json
import signal
import threading

import pytest

from agent.daemon.state import load_state
from agent.storage import locked, write_text
from tests.daemon.harness import configure, is_gone, listening, problems, wait_for
from tests.daemon.records import finished, write_run

GIB = 2**30


@pytest.fixture
def silent_notion(tmp_path):
    over = threading.Event()
    with listening(lambda body: over.wait() and 503) as url:
        configure(tmp_path, notion={"base_url": url})
        (tmp_path / ".env").write_text("NOTION_TOKEN=secret\n")
        yield
        over.set()


def test_a_crashing_child_gets_three_attempts(serve, silent_notion, webhook):
    daemon = serve()
    daemon.press("run")
    for number in (signal.SIGKILL, signal.SIGKILL, signal.SIGSEGV):
        child = daemon.child("sync")
        assert daemon.http.post("/api/run").status_code == 409
        child.send_signal(number)
        wait_for(lambda child=child: not child.is_running())
    assert "Segmentation fault" in problems(daemon.settled())["failed"]["cause"]
    assert [run["status"] for run in daemon.history()] == ["failed", "interrupted", "interrupted"]
    assert [body["status"] for body in wait_for(lambda: webhook)] == ["failed"]


def test_a_child_that_hangs_is_killed_although_its_heart_beats(serve, silent_notion):
    daemon = serve(limits={"HANG_SECONDS": 2, "RETRY_SECONDS": []})
    assert "hung" in problems(daemon.night())["failed"]["cause"]
    assert daemon.process.children() == []


def test_a_run_is_told_when_its_window_closes(serve, silent_notion, tmp_path):
    configure(tmp_path, schedule={"window_hours": 1})
    daemon = serve(limits={"GRACE_SECONDS": 0.5})
    until = daemon.press("run")["daemon"]["until"]
    arguments = daemon.child("sync").cmdline()
    assert until - 2 <= float(arguments[arguments.index("--until") + 1]) < until


def test_a_child_that_overstays_is_gone_when_the_window_closes(serve, silent_notion, tmp_path):
    configure(tmp_path, schedule={"window_hours": 3 / 3600})
    daemon = serve()
    daemon.press("run")
    (child,) = wait_for(lambda: [c for c in daemon.process.children() if "--until" in c.cmdline()])
    child.suspend()
    assert "window closed" in problems(daemon.settled())["failed"]["cause"]
    assert daemon.process.children() == [] and len(daemon.history()) == 1


def test_a_child_dies_with_its_daemon_and_the_next_daemon_goes_on(serve, silent_notion, output):
    daemon = serve()
    until = daemon.press("run")["daemon"]["until"]
    child = daemon.child("sync")
    child.suspend()  # Not even a child that can no longer act may stay.
    daemon.kill()
    wait_for(lambda: is_gone(child))
    daemon = serve()
    assert daemon.child("sync") != child
    assert (load_state(output).night.until, load_state(output).night.attempts) == (until, 2)


def test_bad_input_is_not_retried_and_no_title_reaches_the_webhook_or_the_log(
    serve, tmp_path, webhook
):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "Merger plans.md").symlink_to("nowhere")
    daemon = serve()
    assert "Merger plans" in problems(daemon.night())["failed"]["cause"]
    assert len(daemon.history()) == 1
    (body,) = wait_for(lambda: webhook)
    assert body["status"] == "failed" and "Merger" not in json.dumps(body)
    kept = [file.read_bytes() for file in (tmp_path / "output" / "daemon").iterdir()]
    assert any(b"Error: " in data for data in kept) and not any(b"Merger" in data for data in kept)


def test_run_now_uses_an_edit_made_just_before(serve, tmp_path):
    daemon = serve(limits={"TICK_SECONDS": 600})
    configure(tmp_path, corpus={"dir": "second"})
    assert str(tmp_path / "second") in daemon.night()["last_run"]["message"]


def test_a_broken_edit_does_not_reach_the_run(serve, tmp_path):
    configure(tmp_path, corpus={"dir": "first"})
    daemon = serve()
    configure(tmp_path, corpus={"dir": "second"}, schedule={"cron": "1 0 29 2 *"})
    daemon.until(lambda status: status["daemon"]["cron"] == "1 0 29 2 *")
    (tmp_path / "config.json").write_text("{")
    daemon.until(lambda status: "config" in problems(status))
    assert str(tmp_path / "second") in daemon.night()["last_run"]["message"]


def test_it_waits_for_a_manual_run(serve, output):
    daemon = serve()
    with locked(output, "training"):
        daemon.press("run")
        status = daemon.until(lambda status: status["daemon"]["waiting"])
        assert status["state"] == "waiting" and "in use by process" in status["daemon"]["waiting"]
        assert status["run"] is None
    assert daemon.settled()["run"]


def test_it_waits_for_a_busy_gpu_and_then_reports_it(serve, silent_notion, tmp_path, monkeypatch):
    def card(used, busy):
        write_text(file, json.dumps({"used": used * GIB, "total": 24 * GIB, "gpu": busy}))

    file = tmp_path / "gpu.json"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    card(used=20, busy=0)
    daemon = serve(PRETEND_GPU=str(file))
    daemon.press("run")
    daemon.until(lambda status: "20.0 GiB of its 24.0" in str(status["daemon"]["waiting"]))
    card(used=2, busy=90)
    assert daemon.until(lambda status: "computing" in status["daemon"]["waiting"])["run"] is None
    card(used=2, busy=5)
    gpu = daemon.until(lambda status: status["gpu"])["gpu"]
    assert (gpu["memory_used"], gpu["utilization"], gpu["temperature"]) == (2 * GIB, 5, 61)


def test_a_night_spent_waiting_is_missed_and_says_why(serve, tmp_path, output):
    configure(tmp_path, schedule={"window_hours": 1 / 3600})
    with locked(output, "training"):
        assert "in use by process" in problems(serve().night())["missed"]["cause"]


def test_too_little_disk_fails_the_night_before_it_starts(serve, output):
    run = write_run(output, [finished("promoted")], 1, adapter=True)
    with (run.adapter / "adapter_model.safetensors").open("wb") as sparse:
        sparse.truncate(2**42)
    status = serve().night()
    assert "disk is too full" in problems(status)["failed"]["cause"]
    assert status["run"]["id"] == run.id


def test_a_failing_webhook_is_retried_and_shown_without_its_address(serve, tmp_path):
    tries = []
    with listening(lambda body: tries.append(body) or 500) as url:
        configure(tmp_path, schedule={"webhook_url": f"{url}/secret-path"})
        daemon = serve()
        daemon.press("run")
        status = daemon.until(lambda status: "webhook" in problems(status))
    assert len(tries) == 3 and "answered 500" in problems(status)["webhook"]["cause"]
    assert "secret-path" not in json.dumps(status)


def test_the_childrens_output_is_logged_within_a_bound(serve, output):
    daemon = serve(limits={"LOG_BYTES": 100})
    for _ in range(4):
        daemon.night()
    logs = sorted((output / "daemon").glob("runs.log*"))
    assert len(logs) == 3 and "Error: " in logs[0].read_text()
