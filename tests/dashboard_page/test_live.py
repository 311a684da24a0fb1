import re

from playwright.sync_api import expect

from agent.runs.folders import list_runs
from tests.daemon.harness import configure, quick_training


def step_shown(page):
    return int(page.locator("#detail").inner_text().split()[1].replace(",", ""))


def test_a_real_run_is_started_watched_paused_and_resumed_by_keyboard(
    serve, visit, tiny_model, tmp_path, output
):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "Office.md").write_text("# Office\n\nThe office opens at nine.")
    configure(tmp_path, **quick_training(tiny_model, max_steps=100_000))
    page = visit(serve())
    expect(page.get_by_text("Nothing has been trained yet")).to_be_visible()
    for name in ("Now", "History", "Corpus", "Ask", "Pause", "Run now"):
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_have_text(name)
    page.keyboard.press("Enter")

    expect(page.locator("#detail")).to_have_text(re.compile(r"Step [\d,]+ of 100,000"))
    expect(page.locator("#stages [aria-current]")).to_have_text("Training")
    expect(page.locator("#eta")).to_have_text(re.compile(r"\d.* left"))
    expect(page.locator("#eta-clock")).to_have_text(re.compile(r"\d:\d\d"))
    expect(page.locator("#tiles")).to_contain_text("tokens/s")
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    curve = page.locator("#loss-chart canvas")
    drawn, first = curve.evaluate("canvas => canvas.toDataURL()"), step_shown(page)
    expect(page.locator("#detail")).not_to_contain_text(f"Step {first:,} ")
    assert curve.evaluate("canvas => canvas.toDataURL()") != drawn

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#headline")).to_have_text("Paused")
    (run,) = list_runs(output)
    saved = step_shown(page)
    assert run.outcome() == "paused" and saved > first

    expect(page.locator(":focus")).to_have_text("Resume")
    page.keyboard.press("Enter")
    expect(page.locator("#headline")).to_have_text("Training")
    expect(page.locator("#detail")).not_to_contain_text(f"Step {saved:,} ")
    assert step_shown(page) > saved and list_runs(output) == [run]
