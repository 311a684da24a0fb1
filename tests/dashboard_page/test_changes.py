"""The page while the state changes under it."""

import re

from playwright.sync_api import expect

from agent.runs.models import current_model, use_model
from tests.daemon.harness import configure, wait_for
from tests.daemon.nights import night, pause
from tests.daemon.records import append, exam, finished, training, write_run


def promoted(output, days_ago, *events):
    run = write_run(output, [*training(60), *events, finished("promoted")], days_ago, adapter=True)
    (output / "current").unlink(missing_ok=True)
    (output / "current").symlink_to(run.adapter.relative_to(output))
    return run


def test_a_rollback_is_still_told_after_a_reload_and_a_restart(serve, visit, output):
    old, new = promoted(output, 3, exam(120)), promoted(output, 2, exam(150, 120))
    daemon = serve()
    page = visit(daemon, "history")
    expect(page.locator("#runs tr").first).to_contain_text(new.id)
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#runs tr").last.locator(".current")).to_be_visible()
    daemon.stop()
    page = visit(serve())
    expect(page.locator("#headline")).to_have_text("Rolled back")
    expect(page.locator("#detail")).to_contain_text(f"Run {old.id}, on Qwen/Qwen2.5-3B, is the")
    expect(page.locator("#facts")).to_contain_text("you rolled back to it")


def test_use_anyway_clears_a_rejection_that_a_quiet_night_did_not(serve, visit, output):
    rejected = write_run(output, [*training(9), exam(5, 90), finished("rejected")], 2, adapter=True)
    write_run(output, [finished("unchanged")], 1)
    daemon = serve()
    page = visit(daemon)
    expect(page.locator("#headline")).to_have_text("Needs attention")
    expect(page.locator(".answer")).to_have_text("No: it failed its exam")
    expect(page.locator("#problems")).to_contain_text(f"{rejected.id} failed its exam")
    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Use anyway").click()
    expect(page.locator("#problems")).to_be_empty()
    assert daemon.http.get("/healthz").status_code == 200


def test_history_left_open_compares_the_second_run_and_keeps_the_focus(serve, visit, output):
    first = write_run(output, [*training(60), finished("kept")], 1, adapter=True)
    page = visit(serve(), "history")
    expect(page.get_by_label("Compare")).to_have_value(first.id)
    page.get_by_role("button", name="Make current").focus()
    second = write_run(output, training(30, 60))
    expect(page.get_by_label("Compare")).to_have_value(second.id)
    expect(page.get_by_label("With", exact=True)).to_have_value(first.id)
    append(second, [finished("failed")])
    expect(page.locator("#runs tr").first).to_contain_text("failed")
    expect(page.get_by_role("button", name="Make current")).to_be_focused()


def test_models_that_hold_removed_pages_are_deleted_by_a_button(serve, visit, output):
    old, new = promoted(output, 3), promoted(output, 2)
    old.store("removed", {"pages": 2})
    page = visit(serve())
    expect(page.locator("#problems code")).to_have_text("hldp-agent forget --removed")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete these models").click()
    expect(page.locator("#problems")).to_be_empty()
    assert not old.adapter.exists() and current_model(output) == new


def test_start_afresh_drops_a_paused_run_even_while_the_daemon_is_paused(serve, visit, project):
    assert night(project, pause) == "paused"
    configure(project.folder, dashboard={"port": 0}, schedule={"cron": "0 0 29 2 *"})
    daemon = serve()
    daemon.press("pause")
    page = visit(daemon)
    expect(page.locator("#detail")).to_contain_text("Step 2 of 6 is saved")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Start afresh").click()
    wait_for(lambda: project.runs[1:] and project.runs[1].snapshot.exists())
    assert project.runs[0].outcome() == "failed" and not project.runs[0].checkpoints.exists()
    assert not daemon.status()["daemon"]["paused"]


def test_a_retry_gives_its_time(serve, visit, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "Office.md").write_text("The office opens at nine.")
    configure(tmp_path, training={"model_name": "not/cached"})
    daemon = serve(limits={"RETRY_SECONDS": [600]})
    daemon.press("run")
    page = visit(daemon)
    expect(page.locator("#eta")).to_have_text(re.compile(r"Next attempt in \d+ min"))
    expect(page.locator("#eta-clock")).to_have_text(re.compile(r"At \d+:\d\d"))


def test_a_narrow_phone_hides_and_breaks_nothing(serve, visit, output):
    use_model(output, promoted(output, 1, exam(150, title="A very long title " * 12)).id)
    page = visit(serve(), viewport={"width": 320, "height": 700})
    title = page.locator(".pages .title")
    assert title.evaluate("node => node.scrollWidth <= node.clientWidth")
    heights = page.locator("nav a").evaluate_all("all => all.map((a) => a.offsetHeight)")
    assert max(heights) < 45
    page.get_by_role("link", name="History").click()
    expect(page.locator(".took")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
