import pytest
from playwright.sync_api import expect

from agent.runs.models import current_model, use_model
from tests.daemon.records import exam, finished, training, write_run

MARKUP = '<img src=x onerror="document.title=1"><b>值班</b>'


@pytest.fixture
def models(output):
    """Two promoted runs, of which the later is current."""
    runs = [
        write_run(output, [*training(60), exam(120), finished("promoted")], 3, adapter=True),
        write_run(output, [*training(90), exam(150, 120), finished("promoted")], 2, adapter=True),
    ]
    use_model(output, runs[-1].id)
    return runs


def test_it_tells_whether_the_newest_model_is_better(serve, visit, models, output):
    page = visit(serve())
    expect(page.locator(".answer")).to_have_text("30 more right than the one before")
    expect(page.locator("#headline")).to_have_text("Up to date")
    write_run(output, [*training(9), exam(90, 150), finished("rejected", "It knows less.")], 1)
    expect(page.locator(".answer")).to_have_text("No: it failed its exam")
    expect(page.get_by_role("alert")).to_contain_text("The current model stays")
    expect(page.locator("#facts")).to_contain_text(models[-1].id)


def test_titles_and_messages_stay_text(serve, visit, output):
    events = [{"type": "note", "message": MARKUP}, {"type": "synced", "error": MARKUP}]
    write_run(output, [*events, exam(5, title=MARKUP), finished("failed", MARKUP)], host=MARKUP)
    page = visit(serve("dashboard"))
    for place in (".problem >> nth=0", ".pages", "#facts"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.get_by_role("link", name="History").click()
    expect(page.locator("#runs")).to_contain_text(MARKUP)
    assert page.locator("main img, main b").count() == 0


def test_history_compares_two_runs_and_rolls_back(serve, visit, models, output):
    old, new = models
    old.store("removed", {"pages": 2})
    page = visit(serve(), "history")
    rows = page.locator("#runs tr")
    expect(rows.first).to_contain_text("3 added, 5 changed, 1 removed")
    expect(rows.first).to_contain_text("75%")
    expect(rows.last).to_contain_text("holds 2 removed pages")
    expect(page.locator("#tab-history canvas")).to_have_count(3)
    expect(page.locator("#left")).to_contain_text("Lessons 65%")
    expect(page.get_by_label("Compare")).to_have_value(new.id)
    expect(page.get_by_label("With", exact=True)).to_have_value(old.id)
    with page.expect_request(f"**/{new.id}/curve"):
        page.get_by_label("With", exact=True).select_option(new.id)

    with page.expect_event("dialog") as asked:
        page.get_by_role("button", name="Roll back").press("Enter", no_wait_after=True)
    assert "2 pages since deleted" in asked.value.message
    asked.value.dismiss()
    expect(page.locator("#runs-title")).to_be_focused()
    assert current_model(output) == new

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(rows.last.locator(".current")).to_be_visible()
    assert current_model(output) == old


def test_it_says_when_the_daemon_is_gone_and_when_its_data_is_stale(serve, visit, models):
    daemon = serve()
    own, remote = visit(daemon), visit(serve("dashboard"), "history")
    expect(own.locator("#headline")).to_have_text("Up to date")
    expect(remote.locator("#runs tr")).to_have_count(2)
    assert remote.get_by_role("button").count() == 0
    daemon.kill()
    expect(own.get_by_role("alert")).to_contain_text("What you see is stale")
    expect(own.get_by_role("button", name="Run now")).to_be_disabled()
    expect(remote.get_by_role("alert")).to_contain_text("The daemon is gone")


def test_it_fits_a_phone_in_light_and_dark_behind_a_token(serve, visit, models, output):
    write_run(output, [*training(30, 90), finished("failed", "/a/long/path" * 30)])
    daemon, backgrounds = serve(DASHBOARD_TOKEN="secret"), set()
    for scheme in ("light", "dark"):
        page = visit(
            daemon,
            viewport={"width": 360, "height": 700},
            color_scheme=scheme,
            http_credentials={"username": "me", "password": "secret"},
        )
        for tab, chart in (("Now", "#loss-chart canvas"), ("History", "#right canvas")):
            page.get_by_role("link", name=tab).click()
            expect(page.locator(chart)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
