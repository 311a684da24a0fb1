"""A later sync notices every change, and pays for little else."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from agent.sync.removals import FEWEST_CHECKS
from tests.notion_standin import block, mention, prop, table
from tests.releases.make import HERE, fill


def counts(report):
    return report.added, report.changed, report.removed, report.unchanged, report.failed


def reads(notion):
    return [entry.path for entry in notion.log if entry.path.endswith("/children")]


def test_a_quiet_night_lists_rereads_a_share_and_touches_no_file(home, notion):
    for number in range(112):
        notion.add_page(f"Page {number}", block("toggle", "More", "Text"), table("ab", "cd"))
    assert home.sync().requests == 2 + 112 * 3
    before = {path: path.stat().st_mtime_ns for path in home.corpus.rglob("*.hldp")}
    notion.advance(days=1)
    report = home.sync()
    assert counts(report) == (0, 0, 0, 112, 0)
    assert report.requests == len(notion.log) == 2 + FEWEST_CHECKS + 4 * 3
    assert {path: path.stat().st_mtime_ns for path in home.corpus.rglob("*.hldp")} == before


@pytest.mark.parametrize("days_between", [1, 7])
def test_edits_that_move_no_stamp_are_all_caught_within_a_month(home, notion, days_between):
    pages = [notion.add_page(f"Page {number}", "Old") for number in range(40)]
    home.sync()
    for page in pages:
        notion.edit(page, "New", silently=True)
    for _ in range(28 // days_between):
        notion.advance(days=days_between)
        assert home.sync().changed <= 2 * days_between
    assert {home.body(page) for page in pages} == {"New\n"}


def test_only_the_edited_page_is_read(home, notion):
    page, _ = notion.add_page("Edited"), notion.add_page("Other", "Same")
    [fold] = notion.append(page, block("toggle", "Fold", "Old"))
    home.sync()
    notion.edit(fold, "New")
    assert counts(home.sync()) == (0, 1, 0, 1, 0)
    assert home.body(page) == "Fold\n\nNew\n"
    assert len(reads(notion)) == 2


@pytest.mark.parametrize("skew", [-86_400, 0, 86_400])
def test_a_second_edit_within_the_minute_whatever_our_clock_says(home, notion, skew):
    notion.auto_advance = 0
    notion.advance(skew + 60 - notion.now() % 60)
    page = notion.add_page("Page", "First")
    stamp = notion.nodes[page].edited
    home.sync()
    notion.edit(page, "Second")
    assert notion.nodes[page].edited == stamp
    notion.advance(3600)
    home.sync()
    assert home.body(page) == "Second\n"
    home.sync()
    assert reads(notion) == []


def test_a_synced_source_edited_twice_in_a_minute_outside_the_roots(home, notion):
    source = notion.add_synced(notion.add_page("Source"), "One")
    copy = notion.add_page("Copy")
    notion.add_synced(copy, source=source)
    home.configure(roots=[copy])
    home.sync()
    notion.auto_advance = 0
    notion.advance(60 - notion.now() % 60)
    for word in ("Two", "Three"):
        notion.edit(source, word)
        home.sync()
        assert home.body(copy) == f"{word}\n"
    notion.advance(3600)
    home.sync()
    assert home.sync().requests == 2  # Search, and whether the one top page is in the trash.


def test_a_rename_reaches_paths_links_mentions_and_relations(home, notion):
    top = notion.add_page("Top")
    old = notion.add_page("Old", parent=top)
    child = notion.add_page("Child", "Text", parent=old)
    link = block("link_to_page", type="page_id", page_id=old)
    fan = notion.add_page("Fan", ["See ", mention("page", old)], link)
    _, source = notion.add_database("Rows")
    row = notion.add_page("Row", parent=source, properties={"About": prop("relation", [old])})
    home.sync()
    notion.rename(old, "New")
    assert counts(home.sync()) == (0, 5, 0, 0, 0)
    assert b"Old" not in home.stored()
    assert "HLDP://Top/New/Child[" in home.files()[f"notion/Top/New/Child {child}.hldp"]
    assert (home.body(fan), home.body(row)) == ("See New\n\nNew\n", "About: New\n")
    assert not [path for path in reads(notion) if child in path or row in path]


def test_a_move_and_a_changed_rollup_cost_no_read_and_match_a_full_sync(home, notion):
    one, two = notion.add_page("One"), notion.add_page("Two")
    database, source = notion.add_database("Rows", parent=one)
    total = {"type": "number", "number": 1, "function": "sum"}
    values = {"Total": prop("rollup", total), "trigger": "Rain"}
    row = notion.add_page("Row", "Note: a → b → c", parent=source, properties=values)
    home.sync()
    notion.move(database, two)
    values = {"Total": prop("rollup", {**total, "number": 2}), "emergence": "Aha"}
    notion.set_properties(row, values, silently=True)
    home.sync()
    assert "HLDP://Two/Rows/Row[" in home.text(row) and "Total: 2" in home.text(row)
    assert not [path for path in reads(notion) if row in path]
    assert counts(home.sync(full=True)) == (0, 0, 0, 3, 0)
    assert row in "".join(reads(notion))


@pytest.mark.parametrize("change", ["trash", "unshare"])
def test_a_subtree_that_goes_is_removed_and_can_come_back(home, notion, change):
    top = notion.add_page("Top")
    gone = notion.add_page("Gone", parent=top)
    below = notion.add_page("Below", parent=gone)
    other = notion.add_page("Other")
    home.sync()
    getattr(notion, change)(gone)
    assert home.sync().removed == 2
    assert home.ids() == {top, other}
    assert not (home.corpus / "notion/Top").exists()
    assert "Gone" not in home.body(top)
    assert home.sync().requests == 1 + 2
    notion.set(gone, trashed=False, shared=True)
    assert home.sync().added == 2
    assert home.ids() == {top, other, gone, below}


def test_a_lagging_search_neither_keeps_a_trashed_row_nor_revives_it(home, notion):
    _, source = notion.add_database("Rows")
    rows = [notion.add_page(name, parent=source) for name in "abc"]
    home.sync()
    notion.freeze_search()
    notion.trash(rows[0])
    notion.fail("400", path="query", after=1, times=1)  # The query for archived rows.
    for _ in range(2):
        home.sync()
        assert home.ids() == set(rows[1:])


def test_archived_rows_are_kept_without_a_request_each(home, notion):
    _, source = notion.add_database("Rows")
    flags = {"parent": source, "archived": True, "searchable": False}
    rows = {notion.add_page(str(number), **flags) for number in range(9)}
    home.sync()
    assert home.sync().requests == 4
    assert home.ids() == rows


def test_pages_beyond_the_end_of_search_are_listed_through_their_parent(home, notion):
    notion.listing_limit = 5
    top = notion.add_page("Top")
    pages = [notion.add_page(str(number), "Old", parent=top) for number in range(60)]
    report = home.sync()
    assert report.requests == 3 + 61 and "notion.roots" in report.notes[0]
    assert home.sync().requests == 3 + 1 + 2
    notion.trash(pages[30])
    notion.set(pages[31], searchable=False)
    notion.edit(pages[31], "New")
    assert counts(home.sync()) == (0, 2, 1, 58, 0)


def test_new_meaning_rules_and_damaged_files_are_rewritten(home, notion):
    page = notion.add_page("Page", "Text")
    home.sync()
    home.configure("hldp", default_persona="Pilot")
    home.sync()
    good = home.files()
    assert "[PERSONA]Pilot" in home.text(page)
    [path] = home.corpus.rglob("*.hldp")
    for damage in (lambda: path.write_bytes(b"\xff"), path.unlink):
        damage()
        assert home.sync().changed == 1
        assert home.files() == good


def test_pages_that_version_0_1_0_mirrored_are_read_again(home, notion):
    shutil.copytree(HERE / "0.1.0/corpus", home.corpus)
    fill(notion)
    with closing(sqlite3.connect(home.corpus / ".notion.sqlite")) as index:
        for id, stamp in index.execute("SELECT id, stamp FROM pages"):
            notion.nodes[id].edited = stamp
    home.sync()
    assert len({id for id in home.ids() if id in "".join(reads(notion))}) == 3
