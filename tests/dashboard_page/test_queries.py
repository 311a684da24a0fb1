"""The Corpus and Ask tabs, on a real model in the daemon's child."""

from playwright.sync_api import expect

from tests.daemon.harness import configure, is_gone, quick_training, wait_for

HOSTILE = "<img src=x onerror=alert(1)>"


def workers(server):
    children = [child for child in server.process.children() if not is_gone(child)]
    return [child for child in children if "agent.answer.worker" in child.cmdline()]


def test_pages_are_searched_read_and_asked_about(serve, visit, tiny_model, tmp_path):
    (tmp_path / "corpus").mkdir()
    office = f"# Office\n\nThe office opens at nine, says {HOSTILE} here.\n\nPassword: hunter2-x9\n"
    (tmp_path / "corpus" / f"Office {'ab' * 16}.md").write_text(office.replace("<", "\\<"))
    (tmp_path / "corpus" / "假期.md").write_text("# 假期\n\n试用期是75天。")
    configure(tmp_path, **quick_training(tiny_model))
    server = serve()

    page = visit(server, "corpus")
    expect(page.locator("#found")).to_have_text("2 of 2 pages")
    page.get_by_role("searchbox").fill("opening")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("1 of 2 pages")
    page.locator("#results button").click()
    expect(page.locator(".hldp")).to_contain_text("[TITLE]Office[/TITLE]")
    expect(page.locator(".hldp")).to_contain_text(HOSTILE)
    expect(page.locator("#reading")).to_contain_text("1 password")
    assert "hunter2" not in page.content()

    page.get_by_role("link", name="Ask").click()
    expect(page.locator("#ask-state")).to_have_text("There is no model yet.")
    server.night()
    expect(page.locator("#ask-state")).to_be_empty()
    page.get_by_role("textbox").fill("When does the office open?")
    page.keyboard.press("Enter")
    expect(page.locator("#answers .answer")).to_contain_text(HOSTILE)
    expect(page.locator("#answers a")).to_have_attribute(
        "href", f"https://www.notion.so/{'ab' * 16}"
    )
    page.get_by_role("textbox").fill("How tall is a giraffe?")
    page.keyboard.press("Enter")
    expect(page.locator("#answers > :first-child")).to_contain_text("do not support")

    # The model leaves when a run starts, and stays away meanwhile.
    before = workers(server)
    configure(tmp_path, training={"max_steps": 100_000})
    server.press("run")
    wait_for(lambda: any(map(is_gone, before)))
    refusal = server.http.post("/api/ask", json={"question": "When?", "closed_book": False})
    assert (refusal.status_code, "needs the GPU" in refusal.text) == (409, True)


def test_an_idle_child_leaves_and_bad_requests_are_explained(serve, tmp_path):
    (tmp_path / "corpus").mkdir()
    server = serve(limits={"IDLE_SECONDS": 1})
    assert server.http.post("/api/pages", json={"query": '"NEAR('}).json()["total"] == 0
    wait_for(lambda: not workers(server))
    assert server.http.post("/api/pages", json={"query": 3}).status_code == 400
    outside = server.http.post("/api/page", json={"identity": "../config.json"})
    assert "no longer in the corpus" in outside.json()["error"]


def test_the_read_only_dashboard_shows_no_page(serve):
    server = serve("dashboard")
    assert server.http.post("/api/pages", json={"query": ""}).status_code == 403
    assert "#corpus" not in server.http.get("/").text
