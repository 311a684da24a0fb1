"""Faults, kills and revoked access lose no page, and leak no secret."""

import asyncio
import logging
import sqlite3
import subprocess
import threading
from contextlib import aclosing, closing
from itertools import pairwise

import pytest

from agent import storage
from agent.corpus.sync_index import page_reports
from agent.errors import AgentError, BusyError, InputError
from agent.sources.notion.api import Api
from tests.conftest import command, environment
from tests.corpus.conftest import Home
from tests.notion_standin import FAULTS, StandIn, block, prop, table


def fill(notion, count=12):
    top = notion.add_page("Top")
    _, source = notion.add_database("Rows", parent=top)
    origin = notion.add_synced(top, "Shared text")
    pages = [top]
    for number in range(count):
        notion.advance(30)
        content = block("toggle", "Fold", *"abcdefg"), table("ab", "cd")
        flags = {
            "parent": source if number % 2 else pages[number // 4 * 2 - 1 if number > 3 else 0]
        }
        pages.append(notion.add_page(f"Page {number}", *content, searchable=number % 3, **flags))
        notion.add_synced(pages[-1], source=origin)
    return pages


@pytest.mark.parametrize("seed", range(2))
def test_one_request_in_ten_failing_gives_the_same_corpus(home, notion, seed):
    notion.hang = 0.05
    pages = fill(notion, 60)
    notion.page_size = 3
    home.sync()
    other = Home(home.folder / "other", notion)
    notion.fail_randomly(0.1, seed=seed)
    notion.fail("cursor", path="query", times=2)
    report = other.sync()
    assert (report.added, report.failed, report.pages) == (len(pages), 0, [])
    assert len({entry.fault for entry in notion.log}) > len(FAULTS) - 2
    assert other.files() == home.files()


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_survived_on_each_kind_of_listing(home, notion, fault):
    notion.hang, notion.page_size = 0, 1
    _, source = notion.add_database("Rows")
    rows = {notion.add_page(name, "a", "b", parent=source, searchable=False) for name in "xy"}
    notion.add_page("Page")
    for path in ("search", "query", "children"):
        notion.fail(fault, path=path, times=2)
    assert home.sync().failed == 0
    assert [entry.fault for entry in notion.log].count(fault) == 6
    assert [home.body(row) for row in rows] == ["a\n\nb\n"] * 2


def test_a_request_that_hangs_is_given_up_and_made_again(home, notion):
    async def ask():
        async with aclosing(Api(home.config.notion, notion.token, timeout=0.3)) as api:
            return await api.request("GET", "users/me")

    notion.hang = 3600
    notion.fail("timeout", times=1)
    assert asyncio.run(ask())["name"] == "Stand-in"


def test_a_query_that_keeps_failing_is_asked_in_smaller_pieces(home, notion):
    _, source = notion.add_database("Rows")
    rows = {notion.add_page(str(n), parent=source, searchable=False) for n in range(30)}
    notion.fail("504", path="query", above_size=15)
    assert home.sync().failed == 0
    assert home.ids() == rows


def test_retry_after_is_obeyed_and_a_blocked_request_is_not_repeated(home, notion):
    page = notion.add_page("Page")
    notion.retry_after = 1
    notion.fail("529", path="search", times=1)
    notion.fail("blocked", path=page)
    assert home.sync().failed == 1
    first, second, third = notion.log
    assert second.at - first.at >= 1 and third.fault == "blocked"


def test_queries_keep_to_three_a_second(tmp_path, monkeypatch):
    monkeypatch.delenv("NOTION_TOKEN", raising=False)
    with StandIn(requests_per_minute=180) as notion:
        for name in "abc":
            notion.add_page(name, parent=notion.add_database(name)[1])
        assert Home(tmp_path, notion).sync().added == 3
    assert {entry.status for entry in notion.log} == {200}


@pytest.mark.parametrize("where", ["page", "block"])
def test_a_failing_page_keeps_its_copy_and_is_tried_again(home, notion, cli, where):
    page = notion.add_page("Page")
    [fold] = notion.append(page, block("toggle", "Fold", "Old"))
    home.sync()
    notion.edit(fold, "New")
    other = notion.add_page("Other")
    notion.fail("502", path=page if where == "page" else fold)
    assert "Failed: Page: Notion answered 502" in cli("sync", code=1).stdout
    assert "Old" in home.body(page) and other in home.ids()
    assert "502" in page_reports(home.corpus)[0].error
    notion.heal()
    home.sync()
    assert "New" in home.body(page) and page_reports(home.corpus) == []


@pytest.mark.parametrize("fault", ["500", "proxy", "403", "400"])
def test_a_page_missing_from_search_stays_until_notion_says_it_is_gone(home, notion, fault):
    page, _ = notion.add_page("Page"), notion.add_page("Other")
    home.sync()
    notion.set(page, searchable=False)
    notion.fail(fault, path=page)
    report = home.sync()
    assert (report.removed, report.failed) == (0, 1) and page in home.ids()


def test_listings_that_break_off_remove_nothing(home, notion):
    fill(notion)
    home.sync()
    before, notion.page_size = home.files(), 2
    notion.fail("503", path="search", after=1)
    notion.fail("503", path="query", after=1)
    assert home.sync().failed == len(page_reports(home.corpus)) == 2
    assert home.files() == before
    notion.heal()
    home.sync()
    assert page_reports(home.corpus) == []


@pytest.mark.parametrize("after", [0, 3, 12])
def test_a_token_revoked_midway_removes_nothing_and_is_never_shown(home, notion, caplog, after):
    caplog.set_level(logging.DEBUG)
    fill(notion)
    home.sync()
    before = home.files()
    notion.fail("401", after=after)
    with pytest.raises(InputError, match="wrong or revoked") as raised:
        home.sync(full=True)
    assert home.files() == before
    assert notion.token.encode() not in (caplog.text + str(raised.value)).encode() + home.stored()


def test_an_outage_ends_the_sync_instead_of_failing_every_page(home, notion):
    for number in range(200):
        notion.add_page(str(number))
    notion.fail("503", path="children")
    with pytest.raises(AgentError, match="Cannot read from Notion"):
        home.sync()
    assert len({entry.path for entry in notion.log}) < 50


@pytest.mark.parametrize("count", [6, 80])
def test_most_pages_vanishing_at_once_must_be_confirmed(home, notion, cli, count):
    top, kept = notion.add_page("Top"), notion.add_page("Kept")
    for number in range(count):
        notion.add_page(str(number), parent=top)
    home.sync()
    notion.unshare(top)
    for _ in range(2):
        with pytest.raises(AgentError, match="--allow-removals"):
            home.sync()
    assert len(home.ids()) == count + 2 and len(notion.log) < 35
    cli("sync", "--allow-removals")
    assert home.ids() == {kept}


def test_each_way_of_not_being_connected_says_how_to_connect(home, notion, cli):
    assert "Connections" in cli("sync", code=2).stderr
    for token in ("ntn_mistaken", "ntn_mistaken 密"):
        result = cli("sync", code=2, NOTION_TOKEN=token)
        assert "profile/integrations" in result.stderr and "mistaken" not in result.stderr
    notion.add_page("Page")
    home.configure(roots=["e" * 32])
    with pytest.raises(InputError, match="deleted or not shared"):
        home.sync()
    home.configure(roots=[], exclude=["HR pages"])
    with pytest.raises(InputError, match=r"notion\.exclude: no Notion id in 'HR pages'"):
        home.sync()
    (home.folder / ".env").unlink()
    with pytest.raises(InputError, match="NOTION_TOKEN is not set"):
        home.sync()


def test_a_killed_sync_continues_where_it_stopped(home, notion):
    pages = [notion.add_page(f"Page {number}", "Text") for number in range(90)]
    reached = threading.Event()
    notion.latency, notion.on_request = 0.02, lambda _: len(notion.log) > 60 and reached.set()
    with subprocess.Popen(command("sync"), cwd=home.folder, env=environment()) as process:
        assert reached.wait(60)
        process.kill()
    done = len(home.ids())
    assert 40 < done < 90
    home.sync()
    assert len([entry for entry in notion.log if "children" in entry.path]) <= 90 - done + 1 + 4
    assert home.ids() == set(pages)
    assert not list(home.corpus.rglob("*.partial"))


def test_a_file_written_just_before_a_crash_is_not_orphaned(home, notion):
    def change_index(statement):
        with closing(sqlite3.connect(home.corpus / ".notion.sqlite")) as index:
            index.execute(statement)

    page = notion.add_page("First")
    home.sync(should_stop=lambda: True)
    change_index("CREATE TRIGGER crash BEFORE INSERT ON pages BEGIN SELECT no_such_function(); END")
    with pytest.raises(OSError):
        home.sync()
    change_index("DROP TRIGGER crash")
    assert home.ids() == {page}
    notion.rename(page, "Second")
    home.sync()
    assert list(home.files()) == [f"notion/Second {page}.hldp"]


def test_a_stopped_full_sync_is_finished_by_the_next_plain_one(home, notion):
    pages = [notion.add_page(str(number), "Old") for number in range(40)]
    home.sync()
    for page in pages:
        notion.edit(page, "New", silently=True)
    seen = [(0, None)]
    first = home.sync(
        full=True, progress=lambda *at: seen.append(at), should_stop=lambda: seen[-1][0] >= 5
    )
    assert first.stopped and 5 <= first.changed < 40
    assert all(a[0] <= b[0] for a, b in pairwise(seen)) and seen[-1][1] == 40
    second = home.sync()
    assert (second.stopped, second.changed) == (False, 40 - first.changed)


def test_a_stop_does_not_wait_for_a_long_retry_after(home, notion):
    notion.retry_after = 3600
    notion.fail("429")
    assert home.sync(should_stop=lambda: bool(notion.log)).stopped


def test_only_files_that_sync_wrote_are_touched(home, notion):
    top, _ = notion.add_page("Top"), notion.add_page("Other")
    notion.add_page("Child", parent=top)
    home.sync()
    mine = home.corpus / "notion" / "Top" / f"Mine {'a' * 32}.hldp"
    mine.write_text("My own")
    notion.trash(top)
    assert home.sync().removed == 2
    assert mine.read_text() == "My own"


def test_any_title_gives_a_safe_file_that_is_read(home, notion):
    titles = ["", "..", "../../up", "/etc", "a\\b:c*?", "CON", ".git", "__MACOSX", "node_modules"]
    titles += ["长" * 300, "Same", "Same", "same", "a\nb\x1b[2J", "x.hldp", "~$x", "[/TITLE]"]
    ids, parent = set(), None
    for title in titles:
        top, parent = notion.add_page(title), notion.add_page("长" * 300, parent=parent)
        ids |= {top, parent, notion.add_page(title, parent=top)}
    home.sync()
    assert set(home.pages()) == ids
    assert not set("".join(home.files())) & set('\\:*?"<>|\n\x1b')


def test_secrets_never_reach_the_disk_or_the_report(home, notion, cli):
    key = "sk-" + "Xy7" * 12
    top = notion.add_page(f"Key {key}", f"Wifi password: tide4river, token {notion.token}")
    _, source = notion.add_database("Accounts", parent=top)
    notion.add_page("Mail", parent=source, properties={"密码": "heron gate"})
    notion.add_page("", parent=source, properties={"Password": prop("title", "marshlight")})
    shown = cli("sync").stdout
    assert "Accounts / Mail: 1 key, 1 password" in shown and shown.count("Redacted in") == 3
    everything = home.stored() + (shown + repr(page_reports(home.corpus))).encode()
    for secret in (key, "tide4river", "heron", "marshlight", notion.token):
        assert secret.encode() not in everything


def test_a_second_sync_and_a_damaged_index_are_refused(home, notion):
    notion.add_page("Page")
    with storage.locked(home.corpus, "corpus"), pytest.raises(BusyError):
        home.sync()
    (home.corpus / ".notion.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(InputError, match="damaged"):
        home.sync()


def test_an_answer_of_unknown_form_fails_only_its_page(home, notion):
    notion.add_page("Odd", block("synced_block", synced_from=None))
    good = notion.add_page("Good")
    notion.on_answer = lambda method, path, status, body: [
        found.update(synced_block="new") for found in body["results"] if "synced_block" in found
    ]
    assert home.sync().failed == 1
    assert home.ids() == {good}
