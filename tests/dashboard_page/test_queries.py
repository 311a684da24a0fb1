"""Signing in, and the Corpus and Ask tabs."""

import re

import pytest
from playwright.sync_api import expect

from agent.answer.types import REFUSAL
from agent.config import load_config
from agent.exam.questions import owners_questions
from agent.runs.models import current_model
from tests.daemon.harness import configure, quick_training, wait_for
from tests.serving.office import (
    ASK_TOKEN,
    HOSTILE,
    NOTION_ID,
    OPENS,
    PARKING,
    UNKNOWN,
    ask,
    furnish,
    workers,
)


@pytest.fixture(autouse=True)
def pages(tmp_path):
    furnish(tmp_path)


def type_question(page, question):
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")


def test_a_visitor_signs_in_and_searches_the_pages(serve, visit, tmp_path):
    for number in range(60):
        (tmp_path / "corpus" / f"Bill {number:02}.md").write_text("One invoice.")
    (tmp_path / "corpus" / "Broken.hldp").write_text("[QUOTE]Never closed")
    server = serve()
    page = visit(server, token="outdated")
    expect(page.locator("#sign-in-error")).to_contain_text("not valid")
    expect(page.locator("nav a")).to_have_text(["Now", "History"])
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Corpus").click()
    expect(page.locator("#reports")).to_contain_text("Broken.hldp")
    assert "token" not in page.url

    page.get_by_role("searchbox").fill("invoice")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("60 of 63 pages; showing 1 to 50")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#results li")).to_have_count(10)

    page.get_by_role("searchbox").fill("opens")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("1 of 63 pages")
    page.locator("#results button").click()
    expect(page.locator(".hldp")).to_contain_text("[TITLE]Office[/TITLE]")
    expect(page.locator(".hldp")).to_contain_text(HOSTILE)
    expect(page.locator("#reading")).to_contain_text("1 password")
    assert "hunter2" not in page.content()


def test_a_colleague_converses_and_the_owner_learns_what_is_missing(serve, visit, tmp_path):
    server = serve(DASHBOARD_TOKEN="sésame")
    page = visit(server, token=ASK_TOKEN, viewport={"width": 320, "height": 700})
    expect(page.locator("nav a")).to_have_text(["Corpus", "Ask"])
    expect(page.locator("#kept")).to_contain_text("30 days")
    expect(page.locator("#ask-state")).to_be_empty()
    [worker] = workers(server)

    # The answer is held up by a reload, a second question and the typing of a third.
    worker.suspend()
    type_question(page, OPENS)
    page.reload()
    type_question(page, UNKNOWN)
    page.get_by_label("Your question").fill("Where is")
    worker.resume()
    cards = page.locator("#answers .card")
    expect(cards).to_contain_text([HOSTILE, REFUSAL])
    expect(page.get_by_label("Your question")).to_have_value("Where is")
    notion = cards.first.get_by_role("link", name="Notion")
    expect(notion).to_have_attribute("href", f"https://www.notion.so/{NOTION_ID}")

    type_question(page, PARKING)
    cards.nth(2).get_by_text("This is wrong").click()
    cards.last.get_by_label("What is wrong?").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(cards.last).to_contain_text("Marked wrong")
    page.reload()
    expect(cards).to_contain_text(["nine", REFUSAL, "Marked wrong"])
    expect(page.locator("#unanswered-card")).to_be_hidden()
    last, composer = cards.last.bounding_box(), page.locator("#composer").bounding_box()
    assert last["y"] + last["height"] <= composer["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert page.get_by_label("Your question").bounding_box()["width"] > 150

    source = cards.last.get_by_role("link", name="Bicycles")
    address = source.evaluate("link => link.href")
    source.click()
    expect(page.locator("mark")).to_have_text("Bicycle parking is in the cellar.")
    expect(page.locator("mark")).to_be_in_viewport()
    page.goto(address)
    expect(page.locator("mark")).to_have_text(re.compile(r"^\[HEADING_2\]Bicycles.*cellar", re.S))

    rows = visit(server, "ask", token="sésame").locator("#unanswered li")
    expect(rows).to_contain_text([HOSTILE, UNKNOWN])
    rows.first.get_by_label("The right answer").fill("the roof")
    rows.last.get_by_role("button", name="Delete").click()
    expect(rows).to_have_count(1)
    rows.get_by_role("button", name="Add to the exam").click()
    expect(rows).to_contain_text("In the exam")
    [added] = owners_questions(load_config(tmp_path / "config.json"))
    assert added.question == PARKING and added.accepts("It is on the roof.")


def test_it_answers_during_a_run_and_then_from_the_new_models_memory(
    serve, visit, tiny_model, tmp_path, output
):
    configure(tmp_path, **quick_training(tiny_model))
    server = serve()
    page = visit(server, "ask")
    expect(page.locator("#kept")).to_contain_text("30 days")
    page.get_by_label("From the model's memory alone").check()
    expect(page.locator("#ask-state")).to_contain_text("no model to answer from memory yet")
    expect(page.locator("#ask-state")).not_to_contain_text("Loading")
    before = workers(server)

    server.press("run")
    server.child("loading")
    assert "nine" in ask(server, OPENS).json()["answer"]
    wait_for(lambda: current_model(output))
    expect(page.locator("#ask-state")).to_be_empty()
    type_question(page, OPENS)
    expect(page.locator("#answers")).to_contain_text("From the model's memory.")
    assert workers(server) == before
