"""What is excluded, gone or forgotten does not come in by another way."""

import pytest

from agent.corpus.importing import import_pages
from agent.errors import AgentError
from agent.sync.preview import preview
from tests.corpus.test_reading import put
from tests.notion_standin import block, mention, prop


def test_a_page_below_an_unreadable_one_is_withheld_if_it_may_be_excluded(home, notion, load):
    top, private = notion.add_page("Top"), notion.add_page("Private")
    closed = notion.add_page("Closed", parent=private, shared=False)
    page = notion.add_page("Bonuses", parent=closed, shared=True)
    below = notion.add_page("Below", parent=page)
    notion.add_synced(top, source=notion.add_synced(below, "Ninety thousand"))
    home.configure(exclude=[notion.add_page("Beside", parent=closed, shared=True)])
    assert home.sync().notes == [] and page in home.ids()
    home.configure(exclude=[private])
    note = home.sync().notes[-1]
    assert preview(home.config).notes[-1] == note
    assert "Withheld Bonuses" in note and "2 pages" in note
    assert b"Ninety" not in home.stored() and b"Bonuses" not in home.stored()
    load({f"Bonuses {page}.md": "An imported copy"})
    assert home.paths() == ["Top"]
    home.configure(roots=[top, page])
    home.sync()
    assert home.paths() == ["Bonuses", "Bonuses/Below", "Top"]


@pytest.mark.parametrize("what", ["database", "row", "unshared"])
def test_a_rollup_or_formula_shows_nothing_of_what_is_excluded(home, notion, what):
    (database, pay), (_, staff) = notion.add_database("Pay"), notion.add_database("Staff")
    slip = notion.add_page("Slip", parent=pay)
    relation = {"Slips": ("relation", {"data_source_id": pay})} if what != "unshared" else {}
    notion.set_columns(
        staff,
        Pay=("rollup", {"relation_property_name": "Slips", "rollup_property_name": "Sum"}),
        Half=("formula", {"expression": "{{notion:block_property:p%3APay:a:b}} / 2"}),
        Two=("formula", {"expression": "1 + 1"}),
        **relation,
    )
    numbers = {"Pay": ("rollup", 52000), "Half": ("formula", 26000), "Two": ("formula", 2)}
    values = {k: prop(kind, {"type": "number", "number": n}) for k, (kind, n) in numbers.items()}
    values |= {name: prop("relation", [slip]) for name in relation}
    row = notion.add_page("Ada", parent=staff, properties=values)
    home.sync()
    assert "Half: 26000\nPay: 52000" in home.body(row)
    home.configure(exclude=[slip if what == "row" else database])
    home.sync()
    assert home.body(row) == "Two: 2\n"


@pytest.mark.parametrize("change", ["trash", "unshare"])
def test_a_page_that_search_still_lists_is_removed(home, notion, change):
    top, lone = notion.add_page("Top"), notion.add_page("Lone")
    children = [notion.add_page(str(number), parent=top) for number in range(40)]
    home.sync()
    notion.freeze_search()
    getattr(notion, change)(lone)
    notion.trash(children[7])
    for _ in range(2):
        assert home.sync().requests < 10
        assert home.ids() == {top, *children} - {children[7]}


@pytest.mark.parametrize("count", [6, 40])
def test_pages_that_vanish_together_keep_their_files_but_are_not_used(home, notion, count):
    top, _ = notion.add_page("Top"), notion.add_page("Kept")
    notion.append(top, block("file", caption=[], **notion.upload("a.txt", b"Text")))
    for number in range(count):
        notion.add_page(str(number), parent=top)
    home.sync()
    files, paths = home.files(), home.paths()
    notion.unshare(top)
    with pytest.raises(AgentError, match="not used"):
        home.sync()
    home.sync(recent=True)
    assert (home.files(), home.paths()) == (files, ["Kept"])
    notion.set(top, shared=True)
    home.sync()
    assert home.paths() == paths


@pytest.mark.parametrize("route", ["sync", "export", "markdown"])
def test_a_forgotten_title_leaves_the_pages_that_stay(home, notion, cli, route):
    top = notion.add_page("Top") if route == "sync" else None
    page = notion.add_page("Zebra plan", parent=top)
    child = notion.add_page("Child", "Password: tide4river", parent=page)
    notion.append(child, block("file", caption=[], **notion.upload("a.txt", b"Text")))
    fan = notion.add_page("Fan", ["See ", mention("page", page), "."])
    about = {"About": prop("relation", [page])}
    notion.add_page("Row", parent=notion.add_database("Rows")[1], properties=about)
    own, below = (f" {page}", f" {child}") if route == "export" else ("", "")
    files = {
        f"Zebra plan{own}.md": "# Zebra plan\n\nText",
        f"Zebra plan{own}/Child{below}.md": "# Child\n\n[a](Child/a.txt)",
        f"Zebra plan{own}/Child{below}/a.txt": "Text",
        f"Fan {fan}.md": f"# Fan\n\nSee [Zebra plan](Zebra%20plan%20{page}.md)." if own else "Hi",
    }
    export = put(home.folder / "notes", files)
    refresh = home.sync if route == "sync" else lambda: import_pages(export, home.config)
    refresh()
    before = len(home.paths())
    cli("forget", "Zebra plan", "--yes")
    for _ in range(2):
        assert b"Zebra" not in home.stored()
        assert len(home.paths()) == before - 1
        assert [path for path in home.paths() if path.endswith("Untitled/Child/a.txt")]
        refresh()
