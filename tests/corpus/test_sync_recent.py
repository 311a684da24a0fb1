"""`sync --recent` reads what was edited, for next to nothing when nothing was."""

import json

import pytest

from agent.corpus.sync_index import last_synced
from agent.errors import AgentError
from tests.notion_standin import block


def counts(report):
    return report.added, report.changed, report.removed, report.failed


def test_only_what_was_edited_is_read_and_a_quiet_check_is_one_request(home, notion, cli):
    top = notion.add_page("Top")
    _, source = notion.add_database("Rows", parent=top)
    pages = [notion.add_page(str(n), "Old", parent=(top, source)[n % 2]) for n in range(230)]
    assert last_synced(home.corpus) is None
    assert home.sync(recent=True).added == 231
    first = last_synced(home.corpus)
    assert json.loads(cli("sync", "--recent", "--json").stdout)["requests"] == 1
    assert last_synced(home.corpus) > first

    for page in pages[:2]:
        notion.edit(page, "New")
    notion.add_page("Added", parent=top)
    notion.add_page("Row", parent=notion.add_database("More", parent=top)[1], searchable=False)
    report = home.sync(recent=True)
    assert counts(report) == (2, 3, 0, 0) and report.requests < 20
    assert home.sync(recent=True).requests == 1
    assert counts(home.sync(full=True)) == (0, 0, 0, 0)


def test_more_edits_than_one_response_holds_are_all_read(home, notion):
    notion.page_size = 3
    pages = [notion.add_page(str(number), "Old") for number in range(30)]
    home.sync()
    for page in pages[:20]:  # More than are read at once, so some start after the first has come.
        notion.edit(page, "New")
    assert home.sync(recent=True, should_stop=lambda: "New" in str(home.files().values())).stopped
    home.sync(recent=True)
    assert [home.body(page) for page in pages] == ["New\n"] * 20 + ["Old\n"] * 10


def test_an_edit_within_the_minute_or_one_that_search_shows_late_is_not_missed(home, notion):
    page, copy = notion.add_page("Page"), notion.add_page("Copy")
    source = notion.add_synced(page, "One")
    notion.add_synced(copy, source=source)
    home.sync()
    notion.auto_advance = 0
    notion.advance(60 - notion.now() % 60)
    for word in ("Two", "Three"):
        notion.edit(source, word)
        home.sync(recent=True)
        assert home.body(page) == home.body(copy) == f"{word}\n"
    notion.advance(300)
    home.sync(recent=True)
    notion.freeze_search()
    notion.edit(source, "Four")
    notion.advance(900)
    home.sync(recent=True)
    notion.frozen_search = None
    home.sync(recent=True)
    assert home.body(page) == "Four\n"


def test_exclusions_hold_and_cost_nothing_once_they_are_known(home, notion):
    top, private = notion.add_page("Top"), notion.add_page("Private")
    page = notion.add_page("Page", parent=top)
    [fold] = notion.append(private, block("toggle", "Fold"))
    home.configure(exclude=[private])
    home.sync()
    notion.add_page("Bonuses", parent=fold)
    notion.move(page, private)
    assert counts(home.sync(recent=True))[2] == 1
    assert home.ids() == {top} and b"Bonuses" not in home.stored()
    assert home.sync(recent=True).requests <= 3


def test_a_page_that_search_omits_stays_and_a_failed_check_does_not_count(home, notion):
    pages = {notion.add_page(str(number)) for number in range(8)}
    home.sync()
    for page in pages:
        notion.set(page, searchable=False)
    assert counts(home.sync(recent=True)) == (0, 0, 0, 0)
    before = last_synced(home.corpus)
    notion.fail("503")
    with pytest.raises(AgentError, match="No page was lost"):
        home.sync(recent=True)
    assert (home.ids(), last_synced(home.corpus)) == (pages, before)
