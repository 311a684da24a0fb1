"""Everything that is shared and wanted arrives, and nothing else."""

import json

from agent.corpus.exclusions import exclude_page
from agent.corpus.sync_index import page_reports
from agent.hldp import parse
from tests.notion_standin import block, mention, prop, table, text


def test_sync_and_markdown_give_the_same_page(home, notion, tmp_path):
    page = notion.add_page(
        "On-call",
        block("heading_1", "Paging"),
        ["See ", text("the ", "https://a.example/x"), text("board", "https://a.example/x"), "."],
        block("bulleted_list_item", "Outer", block("numbered_list_item", "Inner")),
        block("to_do", "Done", checked=True),
        block("toggle", "Thinking", "Why so?"),
        block("quote", "Said", block("bulleted_list_item", "Point")),
        block("callout", "Careful"),
        block("code", "a = 1\n\nb = [TITLE]"),
        block("divider"),
        block("heading_4", "Small"),
        table(["Name", "Rule"], ["a|b", "c"]),
        block("equation", expression="x^2"),
        "rain → flood → delay",
    )
    home.sync()
    (home.corpus / "On-call.md").write_text(
        "# On-call\n\n# Paging\n\nSee [the **board**](https://a.example/x).\n\n- Outer\n"
        "    1. Inner\n- [x]  Done\n- Thinking\n    \n    Why so?\n\n> Said\n> - Point\n\n"
        "<aside>\n💡 Careful\n\n</aside>\n\n```py\na = 1\n\nb = [TITLE]\n```\n\n---\n\n"
        "#### Small\n\n"
        "| Name | Rule |\n| --- | --- |\n| a\\|b | c |\n\n$$x^2$$\n\nrain → flood → delay\n"
    )
    assert home.pages()["On-call.md"].text == home.text(page)
    assert home.body(page) == (
        "[HEADING_1]Paging[/HEADING_1]\nSee the board (https://a.example/x).\n"
        "[LIST_ITEM]Outer[/LIST_ITEM]\n[LIST_ITEM]1. Inner[/LIST_ITEM]\n"
        "[LIST_ITEM][x] Done[/LIST_ITEM]\n[THINKING]Thinking\n\nWhy so?[/THINKING]\n"
        "[QUOTE]Said\n[LIST_ITEM]Point[/LIST_ITEM]\n[/QUOTE]\n[CALLOUT]Careful[/CALLOUT]\n"
        "[CODE_BLOCK]a = 1\n\nb = \\[TITLE][/CODE_BLOCK]\n[HEADING_3]Small[/HEADING_3]\n"
        "| Name | Rule |\n| --- | --- |\n| a\\|b | c |\n\n$$x^2$$\n"
        "[CAUSAL_CHAIN]rain → flood → delay[/CAUSAL_CHAIN]\n"
    )


def test_any_length_and_depth_with_short_responses(home, notion):
    notion.page_size = 37
    words = [f"w{number}" for number in range(250)]
    page = at = notion.add_page("Long", block("toggle", "Fold", *words))
    for depth in range(300):
        [at] = notion.append(at, block("quote", f"q{depth}"))
    home.sync()
    read = " ".join(part.text for part in parse(home.text(page)).walk()).split()
    assert read == ["Fold", *words, *(f"q{depth}" for depth in range(300))]


def test_an_unknown_or_unreadable_block_costs_only_itself(home, notion, cli):
    page = notion.add_page("Page", "Before", block("hologram", "Its text", "Its child"))
    notion.append(page, block("unsupported", None, "Hidden", block_type="button"))
    notion.append(page, block("equation"))
    notion.add_database("Linked", parent=page, shared=False)
    notion.add_synced(page, source=notion.add_synced(notion.add_page("Far", shared=False), "No"))
    [partial] = notion.append(page, "After \ud83d\0")
    notion.set(partial, partial=True)
    assert "6 blocks left out" in cli("sync").stdout
    assert home.body(page) == "Before\n\nIts text\n\nIts child\n\nLinked\n\nAfter\n"
    [report] = page_reports(home.corpus)
    assert (report.identity, report.path) == (page, "Page")
    assert "unknown block (hologram)" in report.problems


def test_meeting_notes_tabs_columns_and_pictures(home, notion):
    page, other = notion.add_page("Page"), notion.add_page("Else")
    parts = {
        f"{part}_block_id": notion.append(other, block("paragraph", "", words))[0]
        for part, words in (("transcript", "We may ship"), ("summary", "Ship it"))
    }
    when = {"start_time": "2026-03-02T09:00:00.000Z", "end_time": "2026-03-02T09:15:00.000Z"}
    meeting = {"title": [text("Standup")], "children": parts, "calendar_event": when}
    notion.append(
        page,
        {"type": "meeting_notes", "children": (), "meeting_notes": meeting},
        block("transcription", None, "Spoken", title=[text("Old form")]),
        block("tab", None, block("paragraph", "Tab 1", "In the tab")),
        block("column_list", None, block("column", None, "Left"), block("column", None, "Right")),
        block("image", caption=[text("A chart")], **notion.upload("b.png", b"")),
    )
    home.sync()
    assert home.body(page).replace("\n\n", "|") == (
        "[HEADING_2]Standup[/HEADING_2]\nDate: 2026-03-02 09:00 UTC – 2026-03-02 09:15 UTC\n"
        "[HEADING_3]Summary[/HEADING_3]\nShip it\n[HEADING_3]Transcript[/HEADING_3]\nWe may ship\n"
        "[HEADING_2]Old form[/HEADING_2]\nSpoken|Tab 1|In the tab|Left|Right|A chart\n"
    )
    assert home.sync(full=True).changed == 0 and not notion.downloads


def test_rows_beyond_the_listing_limit_in_several_sources(home, notion):
    notion.listing_limit, notion.page_size = 20, 7
    database, first = notion.add_database("Tickets")
    second, rows = notion.add_source(database, "Closed"), {}
    for number in range(100):  # The last 30 share a minute, as after a bulk import.
        notion.advance(20 * (number < 70))
        source = second if number % 10 == 0 else first
        values = {"Number": prop("number", number)}
        rows[notion.add_page("Row", parent=source, properties=values, searchable=False)] = number
    home.sync()
    assert {row: home.body(row) for row in rows} == {r: f"Number: {n}\n" for r, n in rows.items()}
    paths = {page.page.path for page in home.pages().values()}
    assert paths == {"HLDP://Tickets/Tickets/Row", "HLDP://Tickets/Closed/Row"}


def test_a_wiki_with_a_verified_page_and_a_database_in_it(home, notion):
    _, wiki = notion.add_database("Wiki")
    verified = prop("verification", {"state": "verified", "date": None, "verified_by": None})
    page = notion.add_page("Guide", parent=wiki, properties={"Verification": verified})
    _, inner = notion.add_database("Inner", parent=wiki, searchable=False)
    row = notion.add_page("Row", parent=inner, searchable=False)
    home.sync()
    assert "[QUALITY_HIGH]" in home.text(page)
    assert "HLDP://Wiki/Inner/Row[" in home.text(row)


def test_values_over_25_references_are_read_whole(home, notion):
    pages = [notion.add_page(f"P{number}") for number in range(30)]
    people = [notion.add_user(f"U{number}") for number in range(30)]
    mentions = [part for page in pages for part in (mention("page", page), " ")]
    values = {"A": prop("relation", pages), "B": prop("people", people)}
    values["C / D"] = prop("rich_text", mentions)
    row = notion.add_page(mentions, parent=notion.add_database("Rows")[1], properties=values)
    home.sync()
    page, titles = parse(home.text(row)), [f"P{number}" for number in range(30)]
    assert page.title == " ".join(titles)
    assert dict(page.properties) == {
        "A": ", ".join(titles),
        "B": ", ".join(titles).replace("P", "U"),
        "C / D": " ".join(titles),
    }


def test_pages_that_search_misses_or_gives_only_as_ids(home, notion):
    top = notion.add_page("Top", partial=True)
    [fold] = notion.append(top, block("toggle", "Fold"))
    missed = notion.add_page("Missed", parent=fold, searchable=False)
    _, source = notion.add_database("Rows", parent=missed, searchable=False)
    row = notion.add_page("Row", parent=source, searchable=False)
    assert home.sync().added == 3
    assert "HLDP://Top/Missed/Rows/Row[" in home.text(row)
    notion.edit(missed, "New")
    second = notion.add_page("Second", parent=source, searchable=False)
    home.sync()
    assert "New" in home.body(missed) and second in home.ids()


def test_roots_and_exclusions_take_urls_and_cover_subtrees(home, notion):
    top, elsewhere = notion.add_page("Top"), notion.add_page("Elsewhere", "Far")
    private = notion.add_page("Salaries", parent=top)
    [fold] = notion.append(private, block("toggle", "Fold"))
    deep = notion.add_page("Bonuses", parent=fold)
    source = notion.add_synced(deep, "Ninety thousand")
    database, rows = notion.add_database("Reviews", parent=top)
    notion.add_page("Appraisal", parent=rows)
    public = notion.add_page("Public", ["See ", mention("page", deep)], parent=top)
    notion.add_synced(public, source=source)
    home.sync()
    assert b"Ninety" in home.stored() and elsewhere in home.ids()

    exclude = [
        f"https://www.notion.so/a/Pay-{private}?pvs=4",
        f"app.notion.com/p/{database}?v={top}",
    ]
    home.configure(roots=[f"https://www.notion.so/Top-{top.upper()}#{fold}"], exclude=exclude)
    home.sync()
    assert home.ids() == {top, public}
    for word in (b"Ninety", b"Salaries", b"Bonuses", b"Reviews", b"Appraisal", b"Elsewhere"):
        assert word not in home.stored()
    assert not [e for e in notion.log if e.path.endswith(("query", f"{source}/children"))]


def test_a_block_moved_into_an_excluded_page_takes_its_content_along(home, notion):
    private, public = notion.add_page("Private"), notion.add_page("Public")
    [fold] = notion.append(notion.add_page("Holder"), block("toggle", "Fold"))
    notion.add_page("Inside", parent=fold)
    notion.add_synced(public, source=notion.add_synced(fold, "Ninety thousand"))
    home.configure(exclude=[private])
    home.sync()
    assert home.sync().requests == 1 + 3  # Search, and the pages that could be in the trash.
    notion.move(fold, private)
    notion.fail("500", path=public)  # Even the last good copy must not keep the text.
    home.sync()
    assert b"Ninety" not in home.stored() and b"Inside" not in home.stored()


def test_a_forgotten_page_leaves_the_mirror_and_its_copies(home, notion):
    page, other = notion.add_page("Diary"), notion.add_page("Other")
    notion.add_synced(other, source=notion.add_synced(page, "Dear diary"))
    home.sync()
    exclude_page(home.corpus, page)
    assert home.sync().removed == 1
    assert b"diary" not in home.stored().lower()


def test_synced_blocks_that_hold_each_other_end(home, notion):
    page = notion.add_page("Page")
    one, two = notion.add_synced(page, "One"), notion.add_synced(page, "Two")
    notion.add_synced(one, source=two)
    notion.add_synced(two, source=one)
    assert home.sync().added == 1
    assert set(home.body(page).split()) == {"One", "Two"}


def test_a_dry_run_lists_sizes_and_neither_reads_nor_writes(home, notion, cli):
    top = notion.add_page("Top")
    team, hidden = notion.add_page("Team", parent=top), notion.add_page("Hidden", parent=top)
    _, source = notion.add_database("Tickets", parent=team)
    for name in "abc":
        notion.add_page(name, parent=source)
    home.configure(exclude=[hidden, "f" * 32])
    found = json.loads(cli("sync", "--dry-run", "--json").stdout)
    sizes = [(entry["path"], entry["kind"], entry["pages"]) for entry in found["subtrees"]]
    assert sizes == [
        ("Top", "page", 5),
        ("Top / Team", "page", 4),
        ("Top / Team / Tickets", "database", 3),
    ]
    shown = cli("sync", "--dry-run").stdout
    assert "5 pages would be read, and 1 left out" in shown and "f" * 32 in shown
    assert not home.corpus.exists()
    assert not [entry for entry in notion.log if entry.path.endswith("children")]
