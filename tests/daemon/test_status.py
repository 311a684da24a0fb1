import json
import os
import subprocess
import sys

import pytest

from agent.daemon.report import Report
from agent.daemon.state import State, heartbeat_file
from agent.runs.models import use_model
from tests.conftest import environment
from tests.daemon.harness import problems
from tests.daemon.records import append, exam, finished, stage, steps, training, write_run


def test_with_nothing_set_up_it_says_what_to_do_and_writes_nothing(cli, tmp_path):
    assert "`doctor`" in cli("status").stdout
    assert json.loads(cli("status", "--json").stdout)["run"] is None
    assert list(tmp_path.iterdir()) == []


def test_it_shows_progress_the_last_run_and_the_model(cli, output):
    old = write_run(output, [*training(9), exam(150), finished("promoted")], 1, adapter=True)
    use_model(output, old.id)
    write_run(output, training(30, 120))
    text = cli("status").stdout
    for fact in ("running: training", "step 30 of 120", "0:01:30", f"{old.id} promoted", "150 of"):
        assert fact in text


def test_the_command_and_the_api_give_the_same_object(cli, serve, output):
    write_run(output, training(30, 120))
    served, printed = serve().status(), json.loads(cli("status", "--json").stdout)
    assert served | {"now": 0} == printed | {"now": 0}
    assert (served["step"], served["total_steps"], served["eta_seconds"]) == (30, 120, 90)
    assert served["loss_history"] == pytest.approx([s["loss"] for s in steps(30, 120)], abs=1e-4)


def test_after_a_resume_the_later_of_two_steps_wins(output):
    run = write_run(output, [*training(30, 120), finished("paused", reason="time")])
    report = Report(output)
    assert (report.status()["state"], report.status()["eta_seconds"]) == ("paused", None)
    again = [{**step, "loss": 7.0} for step in steps(2, 120, first=21)]
    append(run, [{"type": "started", "resumed": True}, stage("training"), *again])
    status = report.status()
    assert (status["state"], status["loss_steps"]) == ("running", list(range(1, 23)))
    assert status["loss_history"][-2:] == [7, 7]


def test_a_resumed_run_is_shown_even_if_a_newer_one_exists(output):
    resumed = write_run(output, training(5, 50), days_ago=2)
    resumed.snapshot.mkdir()
    other = write_run(output, [finished("kept")], days_ago=1)
    append(resumed, steps(1, 50, first=6))
    status = Report(output).status()
    assert (status["run"]["id"], status["last_run"]["id"]) == (resumed.id, other.id)


def test_torn_and_garbled_lines_are_passed_over(output):
    run = write_run(output, training(3, 9))
    report = Report(output)
    whole = json.dumps({"ts": 1, **steps(1, 9, first=4)[0]}).encode() + b"\n"
    with run.events.open("ab", buffering=0) as log:
        log.write(b'\0\0\0\n7\n{"type": "step", "ts": 1, "step": 4, "loss": NaN}\n' + whole[:40])
        assert report.status()["step"] == 3
        log.write(whole[40:])
    assert report.status()["loss_steps"] == [1, 2, 3, 4]


def test_the_reply_does_not_grow_with_the_run(output):
    notes = [{"type": "note", "message": f"{n} " * 5000} for n in range(50)]
    write_run(output, [*notes, *training(20_001)])
    status = Report(output).status()
    assert len(json.dumps(status)) < 25_000
    assert (status["loss_steps"][0], status["loss_steps"][-1]) == (1, 20_001)


def test_a_run_elsewhere_lives_as_long_as_its_heartbeat(output):
    run = write_run(output, training(3, 9), days_ago=0.01, host="another-machine", pid=2**22 + 1)
    run.heartbeat.touch()
    status = Report(output).status()
    assert status["state"] == "running" and list(problems(status)) == ["quiet"]
    os.utime(run.heartbeat, (1, 1))
    status = Report(output).status()
    assert status["state"] == "interrupted" and status["eta_seconds"] is None


def test_a_run_here_is_interrupted_as_soon_as_its_process_is_gone(output):
    write_run(output, training(3, 9), pid=2**22 + 1).heartbeat.touch()
    assert Report(output).status()["state"] == "interrupted"


@pytest.mark.parametrize(
    ("events", "faults"),
    [
        ([finished("promoted")], []),
        ([finished("unchanged")], []),
        ([finished("paused", reason="time")], []),
        ([finished("failed")], ["failed"]),
        ([finished("rejected")], ["rejected"]),
        ([], ["interrupted"]),
        ([{"type": "synced", "error": "No answer."}, finished("unchanged")], ["sync"]),
    ],
)
def test_healthz_tells_whether_the_last_night_went_well(watching, output, events, faults):
    write_run(output, [finished("failed")], days_ago=2)
    write_run(output, events, days_ago=1)
    reply = watching.get("/healthz")
    assert reply.json() == {"ok": not faults, "problems": faults}
    assert reply.status_code == (503 if faults else 200)


def test_it_says_when_the_daemon_was_stopped_or_is_gone(serve, output):
    assert serve().stop() == 0
    assert problems(Report(output).status())["daemon"]["level"] == "warning"
    serve().kill()
    status = Report(output).status()
    assert (status["daemon"]["state"], status["next_run"]) == ("gone", None)
    assert problems(status)["daemon"]["level"] == "error"


def test_it_says_while_a_model_holds_removed_pages(cli, output):
    run = write_run(output, [finished("promoted")], days_ago=1, adapter=True)
    run.store("removed", {"pages": 2})
    assert f"{run.id} holds 2 pages" in cli("status").stdout


def test_a_title_in_a_message_cannot_steer_the_terminal(cli, output):
    write_run(output, [finished("failed", "Cannot read \x1b[2J值班.md")])
    text = cli("status").stdout
    assert "值班.md" in text and "\x1b" not in text


@pytest.mark.parametrize(("text", "told"), [("{", "damaged"), ('{"version": 2}', "Upgrade")])
def test_a_state_file_that_cannot_be_used_is_named(cli, output, text, told):
    (output / "daemon").mkdir(parents=True)
    (output / "daemon" / "state.json").write_text(text)
    assert told in cli("status", code=1).stderr


def test_the_daemon_loads_no_torch_and_the_dashboard_nothing_of_the_agent():
    def loaded(module):
        code = f"import sys, {module}; print(*sys.modules)"
        return subprocess.check_output([sys.executable, "-c", code], env=environment()).split()

    assert b"torch" not in loaded("agent.daemon.service")
    assert b"agent" not in loaded("dashboard.app")


def test_the_moments_before_and_after_a_run_have_their_own_names(output):
    run = write_run(output, [finished("promoted")])
    heartbeat_file(output).parent.mkdir()
    heartbeat_file(output).touch()
    for began, title in ((run.began - 60, "Finishing"), (run.began + 60, "Starting")):
        state = State(working=True, working_since=began)
        assert Report(output, lambda state=state: state).status()["headline"]["title"] == title


def test_a_run_killed_before_its_first_checkpoint_promises_none(cli, output):
    write_run(output, training(3, 9), pid=2**22 + 1).snapshot.mkdir()
    text = cli("status").stdout
    assert "It has no checkpoint" in text and "--resume" not in text
