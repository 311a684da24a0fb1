import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from agent.config import ScheduleConfig
from agent.daemon.schedule import Schedule
from agent.daemon.state import Night, State, save_state
from tests.daemon.harness import configure, cron_at, problems, wait_for

HOUR, DAY = 3600, 86400


def firings(cron, zone, start, count):
    """Asked as APScheduler asks: just after each firing."""
    trigger = Schedule(ScheduleConfig(cron=cron, timezone=zone))
    previous, now = None, datetime.fromisoformat(start)
    for _ in range(count):
        previous = trigger.get_next_fire_time(previous, now)
        now = previous + timedelta(milliseconds=3)
        yield previous.astimezone(ZoneInfo(zone))


@pytest.mark.parametrize("cron", ["0 2 * * *", "30 2 * * *", "30 1 * * *", "0 0 * * *"])
@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]
)
def test_a_nightly_slot_comes_once_on_every_day_of_a_year(cron, zone):
    days = [slot.date() for slot in firings(cron, zone, "2026-01-01T12:00Z", 366)]
    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}


def test_a_slot_that_spring_skips_comes_when_the_clock_has_jumped():
    (slot,) = firings("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00Z", 1)
    assert slot.isoformat() == "2026-03-29T03:00:00+02:00"


def test_a_restart_in_the_repeated_hour_does_not_repeat_its_slot():
    (slot,) = firings("30 2 * * *", "Europe/Berlin", "2026-10-25T02:10+01:00", 1)
    assert slot.isoformat() == "2026-10-26T02:30:00+01:00"


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 2 * * 0", ["Sun 04", "Sun 11"]),
        ("0 2 * * 7", ["Sun 04", "Sun 11"]),
        ("0 2 * * 1-5", ["Fri 02", "Mon 05"]),
        ("0 2 3 * 1", ["Sat 03", "Mon 05"]),
    ],
)
def test_days_mean_what_they_mean_to_cron(cron, days):
    assert [f"{slot:%a %d}" for slot in firings(cron, "UTC", "2026-01-01T12:00Z", 2)] == days


def was_down(folder, slot_hours_ago, days, **state):
    """The daemon of a daily slot stopped `days` ago."""
    cron = cron_at(time.time() - slot_hours_ago * HOUR)
    configure(folder, schedule={"cron": cron})
    stopped = time.time() - days * DAY
    save_state(folder / "output", State(cron=cron, timezone="UTC", settled=stopped, **state))


def test_a_missed_slot_is_made_up_once_while_its_window_is_open(serve, tmp_path):
    was_down(tmp_path, slot_hours_ago=1, days=3)
    daemon = serve()
    assert daemon.status()["daemon"]["until"] == pytest.approx(time.time() + 4 * HOUR, abs=60)
    daemon.settled()
    # The run fails, as there is no corpus; what counts is that it is made, and only once.
    assert [night["status"] for night in daemon.history()] == ["failed", "missed", "missed"]
    daemon.kill()
    daemon = serve()
    assert daemon.status()["daemon"]["until"] is None
    assert len(daemon.history()) == 3


def test_a_slot_whose_window_closed_is_shown_as_missed(serve, tmp_path, webhook):
    was_down(tmp_path, slot_hours_ago=6, days=1)
    daemon = serve()
    status = daemon.status()
    assert status["run"] is None and status["state"] == "idle"
    assert "was not running" in problems(status)["missed"]["cause"]
    assert daemon.http.get("/healthz").json() == {"ok": False, "problems": ["missed"]}
    assert wait_for(lambda: webhook)[0]["status"] == "missed"


def test_a_first_start_or_a_new_schedule_owes_nothing(serve, tmp_path):
    was_down(tmp_path, slot_hours_ago=6, days=9)
    configure(tmp_path, schedule={"cron": cron_at(time.time() - HOUR)})
    daemon = serve()
    assert daemon.history() == []
    assert daemon.status()["next_run"] == pytest.approx(time.time() + 23 * HOUR, abs=60)


def test_a_pause_outlasts_a_restart_and_its_nights_are_not_missed(serve, tmp_path):
    was_down(tmp_path, slot_hours_ago=1, days=3, paused=True)
    daemon = serve()
    status = daemon.status()
    assert (status["state"], status["next_run"], daemon.history()) == ("paused", None, [])
    refusal = daemon.http.post("/api/run")
    assert refusal.status_code == 409 and "Resume" in refusal.json()["error"]
    daemon.press("resume")
    daemon.settled()
    assert [night["status"] for night in daemon.history()] == ["failed"]


def test_a_night_that_keeps_killing_the_daemon_is_given_up(serve, tmp_path):
    night = Night(slot=time.time(), until=time.time() + HOUR, attempts=3)
    was_down(tmp_path, slot_hours_ago=6, days=0, night=night)
    status = serve().settled()
    assert status["run"] is None
    assert "attempt 3 of 3" in problems(status)["failed"]["cause"]


def test_an_edit_of_the_schedule_applies_and_a_broken_one_is_shown(serve, tmp_path):
    daemon = serve()
    configure(tmp_path, schedule={"cron": "15 3 * * *", "timezone": "Asia/Shanghai"})
    good = daemon.until(lambda status: status["daemon"]["cron"] == "15 3 * * *")
    assert f"{datetime.fromtimestamp(good['next_run'], UTC):%H:%M}" == "19:15"

    file = tmp_path / "config.json"
    text = file.read_text()
    for damage, told in [
        (lambda: file.write_text(text.replace("cron", "corn")), "did you mean cron?"),
        (file.unlink, "Cannot read"),
        (lambda: configure(tmp_path, training={"output_dir": "other"}), "Restart `serve`"),
    ]:
        damage()
        status = daemon.until(lambda status, told=told: told in str(problems(status)))
        assert status["next_run"] == good["next_run"]
    file.write_text(text)
    daemon.until(lambda status: not status["problems"])
