import json
import re

import pytest

from agent.corpus.exclusions import exclude_page
from agent.corpus.importing import import_pages
from agent.corpus.reading import read_corpus
from agent.errors import InputError
from tests.corpus.documents import zipped
from tests.corpus.test_reading import put

A, B, C, D = (letter * 32 for letter in "abcd")
PART = "Export-d2b14fbf-86de-4508-a1b2-6515ff8d7aab-Part-{}.zip"


def test_the_handbook_imports_as_it_reads(home, cli, shared_data):
    source = shared_data / "exports/handbook"
    assert "Imported 50 pages" in cli("import", source).stdout
    direct = {page.identity: page.text for page in read_corpus(source, home.config).pages}
    assert {id: page.text for id, page in home.pages().items()} == direct
    assert all(path.startswith("Blendle's Employee Handbook") for path in home.paths())
    everything = "".join(direct.values())
    assert "[CALLOUT]Tips for giving useful feedback[/CALLOUT]" in everything
    assert not re.search(r"<aside>|\*\*|\.md\)|notion\.so/", everything)


def test_the_nested_export_imports_with_its_database(home, cli, shared_data):
    report = json.loads(cli("import", shared_data / "exports/nested-export.zip", "--json").stdout)
    pages = home.pages()
    assert report["imported"] == len(pages) == 277 and "are its templates" in report["notes"][0]
    row = pages["20cbb52ee2b581fc83a7eedcf3229272"].page
    assert row.path == "HLDP://Habit Tracker/@June 8, 2025"
    assert dict(row.properties)["Ran today"] == "No" and not row.blocks
    assert not re.search(r"[0-9a-f]{32}|Export-", "".join(page.text for page in pages.values()))


@pytest.mark.parametrize("form", ["outer zip", "folder", "one of them"])
def test_parts_are_one_export_and_other_zips_are_attachments(home, load, form):
    attachment = zipped({"readme.md": "Attached"})
    parts = {
        PART.format(1): zipped(
            {f"To {A}.md": "# Top", f"To {A}/{PART.format(7)[:-4]}x.zip": attachment}
        ),
        PART.format(2): zipped({f"To\\Child {B}.md": "# Child", "__MACOSX/._a.md": b"\xff"}),
    }
    if form == "outer zip":
        load(parts)
    else:
        folder = put(home.folder / "parts", parts)
        import_pages(folder if form == "folder" else folder / PART.format(2), home.config)
    assert home.paths() == ["Top", "Top/Child"]


def test_a_newer_export_replaces_its_root_and_nothing_else(home, load):
    load({f"Top {A}.md": "# Top", f"Top {A}/Old {B}.md": "# Old"})
    load({f"Other {C}.md": "# Other"})
    put(home.corpus, {f"imported/Top {A}/mine.md": "Mine"})
    report = load({f"Peak {A}.md": "# Peak", f"Peak {A}/New {D}.md": "# New"}, "renamed.zip")
    assert (report.imported, report.removed) == (2, 1)
    assert home.paths() == ["Other", "Peak", "Peak/New", "imported/Top/mine"]
    assert b"Old" not in home.stored()


def test_a_newer_workspace_export_drops_a_removed_top_page(home, load):
    load({f"{id[0]} {id}.md": "Text" for id in (A, B, C)})
    load({f"a {A}.md": "One page, exported alone"})
    assert home.paths() == ["a", "b", "c"]
    assert load({f"{id[0]} {id}.md": "Text" for id in (A, B)}).removed == 1
    assert home.paths() == ["a", "b"]


def test_many_top_pages_are_stored_in_proportion_and_still_replaced(home, load):
    files = [f"Page {number:032x}.md" for number in range(1, 301)]
    load(dict.fromkeys(files, "Text"))
    assert max(file.stat().st_size for file in home.corpus.rglob(".import.json")) < 3000
    assert load(dict.fromkeys(files[-30:], "A few of them")).removed == 0
    assert load(dict.fromkeys(files[30:], "Most of them")).removed == 30


def test_plain_folders_of_one_name_stay_apart_and_each_is_replaced(home):
    one = put(home.folder / "one/docs", {"a.md": "1", "A.markdown": "2", "x/b.md": "3"})
    two = put(home.folder / "two/docs", {"a.md": "4"})
    for folder in (one, two):
        import_pages(folder, home.config)
    (one / "x/b.md").unlink()
    assert import_pages(one, home.config).removed == 1
    assert sorted(page.page.blocks[0].text for page in home.pages().values()) == ["1", "2", "4"]
    exclude_page(home.corpus, "imported/docs 2/a.hldp")
    assert import_pages(two, home.config).imported == 0


def test_an_unrelated_folder_with_the_same_file_names_replaces_nothing(home):
    common = {"README.md": "Read me", "index.md": "Index"}
    import_pages(put(home.folder / "a/docs", {**common, "own.md": "Mine"}), home.config)
    other = put(home.folder / "b/docs", {**common, "index.md": "Other"})
    assert import_pages(other, home.config).removed == 0
    assert home.paths() == ["README", "README", "index", "index", "own"]


@pytest.mark.parametrize("others", [0, 1, 5])
def test_a_forgotten_page_stays_out_of_a_second_download_though_edited(home, cli, others):
    files = {f"{number}.md": f"Page {number}" for number in range(others)}
    import_pages(put(home.folder / "notes", {**files, "pay.md": "Old pay"}), home.config)
    cli("forget", "pay", "--yes")
    again = put(home.folder / "notes (1)", {**files, "pay.md": "New pay", "new.md": "New"})
    import_pages(again, home.config)
    assert home.paths() == [*map(str, range(others)), "new"]
    assert b"pay" not in home.stored()


def test_rows_come_from_the_table_where_they_have_no_page_and_templates_stay_out(home, load):
    export = {
        f"Shops {A}.csv": "Name,Town\nAlder,Eastby\n",
        f"Shops {A}_all.csv": "Name,Town\nAlder,Westby\nAlder,Eastby\n"
        '"Birch, Ltd","40*30\n*2"\n@Today,Oby',
        f"Shops {A}/Alder {B}.md": "# Alder\n\nTown: Eastby",
        f"Shops {A}/May {'e' * 32}.md": "# @May 3, 2026\n\nTown: Oby",
        f"Shops {A}/New shop {C}.md": "# New shop\n\nTown: None yet",
        f"Shops {A}/New shop {C}/Steps {D}.md": "# Steps",
        f"View {'f' * 32}.csv": "Name,Town\nAlder,Eastby\n",
    }
    assert "Left out New shop" in load(export).notes[0]
    rows = {id: (page.page.title, *page.page.properties[0]) for id, page in home.pages().items()}
    assert sorted(title + ": " + town for title, _, town in rows.values()) == [
        "@May 3, 2026: Oby",
        "Alder: Eastby",
        "Alder: Westby",
        "Birch, Ltd: 40*30 *2",
    ]
    for id in [B, *(id for id, row in rows.items() if row[0] == "Birch, Ltd")]:
        exclude_page(home.corpus, id)
    assert load(export).imported == 2


def test_a_forgotten_row_does_not_return_in_an_export_without_row_pages(home, load, cli):
    table = {f"Shops {A}_all.csv": "Name,Town\nAlder,Eastby\nBirch,Westby"}
    load({**table, f"Shops {A}/Alder {B}.md": "# Alder\n\nTown: Eastby"})
    cli("forget", "Alder", "--yes")
    assert load(table).notes == ["Left out a row of Shops: forgotten."]
    assert home.paths() == ["Shops/Birch"]


@pytest.mark.parametrize(
    "table",
    [
        "Password,Room\nplumtree,Lobby\npeartree,Roof",
        "\ufeffPassword;Room\r\nplumtree;Lobby, left, top\r\npeartree;Roof\r\n;\r\n",
        'sep=;\n"Password";"Room"\nplumtree;Lobby\npeartree;Roof',
        "Room,Password\nLobby,plumtree\nRoof,peartree",
        "Our codes,\n\nPassword,Room\nplumtree,Lobby\npeartree,Roof",
        "Password\tRoom\nplumtree\tLobby\npeartree\tRoof".encode("utf-16"),
    ],
)
def test_a_table_is_redacted_however_it_was_saved(home, load, table):
    row = {f"Wifi {A}/plumtree {B}.md": "# plumtree\n\nRoom: Lobby"}
    assert load({f"Wifi {A}.csv": table, **row}).imported == 2
    assert b"tree" not in home.stored()


FLAT = {
    f"Office {A}.md": f"# Office\n\n[HR](HR%20{B}.md)\n\n[Doors](Doors%20{D}.csv)",
    f"HR {B}.md": f"# HR\n\n- [Salaries](Salaries%20{C}.md)",
    f"Salaries {C}.md": "# Salaries\n\nThe foreman earns 52,000.",
    f"Doors {D}.csv": "Name,Floor\nFront,1",
    f"Front {'e' * 32}.md": "# Front\n\nFloor: 1",
}


def test_an_export_without_folders_is_placed_by_its_links(home, load):
    assert load(FLAT).notes == []
    assert home.paths() == ["Office", "Office/Doors/Front", "Office/HR", "Office/HR/Salaries"]
    home.configure(exclude=[B])
    assert home.paths() == ["Office", "Office/Doors/Front"]
    load(FLAT)
    assert not re.search(rb"52,000|HR\b", home.stored())


def test_a_page_that_may_lie_under_an_exclusion_is_withheld_and_named(home, load):
    home.configure(exclude=[B])
    shortcut = {f"Office {A}.md": FLAT[f"Office {A}.md"] + f"\n\n[Pay](Salaries%20{C}.md)"}
    stray = {f"Bo {'1' * 32}.md": "# Bo\n\nPay: 9", f"View {'2' * 32}.csv": "Name,Pay\nAl,8"}
    notes = " ".join(load({**FLAT, **shortcut, **stray}).notes)
    assert home.paths() == ["Office", "Office/Doors/Front"]
    assert all(name in notes for name in ("Salaries", "Bo", "Al"))


@pytest.mark.parametrize("how", ["trash", "unshare", "exclude", "forget", "move"])
def test_a_synced_page_counts_once_and_never_returns_as_its_import(home, notion, load, how):
    top, private = notion.add_page("Top"), notion.add_page("Private")
    page = notion.add_page("Page", "Synced", parent=top)
    export = {f"Top {top}.md": "# Top", f"Top {top}/Page {page}.md": "# Page\n\nImported"}
    load(export)
    home.configure(exclude=[private])
    home.sync()
    assert home.paths() == ["Top", "Top/Page"] and "Synced" in home.pages()[page].text
    {
        "trash": lambda: notion.trash(page),
        "unshare": lambda: notion.unshare(page),
        "exclude": lambda: home.configure(exclude=[private, page]),
        "forget": lambda: exclude_page(home.corpus, page),
        "move": lambda: notion.move(page, private),
    }[how]()
    for _ in range(2):
        home.sync()
        assert home.paths() == ["Top"]
    assert load(export).imported == 1
    assert b"Imported" not in home.stored()


def test_an_exclusion_covers_a_subtree_that_was_imported_before(home, load):
    load({f"a {A}.md": "T", f"a/b {B}.md": "T", f"a/b/c {C}/d {D}.md": "T"})
    home.configure(exclude=[B])
    assert home.paths() == ["a"]


def test_secrets_are_redacted_before_they_are_written(home, load):
    report = load(
        {
            f"Wifi {A}.md": "# Wifi\n\nThe password is tide4river.",
            f"Logins {B}.csv": "\ufeff密码,Site\nmarshlight,Mail\n",
            f"Logins {B}/marshlight {C}.md": "# marshlight\n\nSite: Mail",
        }
    )
    assert [page.redactions for page in report.pages] == ["1 password"] * 2
    assert not re.search(b"tide4river|marshlight", home.stored() + repr(report).encode())


def nested(depth):
    return {"inner.zip": zipped(nested(depth - 1))} if depth else {"a.md": "Text"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            lambda: {f"Page {A}.html": "<p>", f"Page {A}/notes.md": "x"},
            "HTML export.*Markdown & CSV",
        ),
        (lambda: {"a.png": "x"}, "holds no pages"),
        (lambda: {"a.md": " "}, "holds no pages"),
        (lambda: zipped({"a.md": "Text"})[:-30], "not a zip"),
        (lambda: zipped({"a.md": "Text" * 9}).replace(b"a.md\x0b", b"a.md\xff"), "a.md: damaged"),
        (lambda: {"../../evil.md": "x"}, "leads outside"),
        (lambda: {f"Top {A}.md": "# New", "b.md": "值班".encode("gbk")}, "b.md: not UTF-8"),
        (lambda: {"a.md": b" " * (2**25 + 1)}, "a.md: over the limit"),
        (lambda: {"inner.zip": bytes(80 * 2**20)}, "swells"),
        (lambda: nested(3), "zips nest over 3"),
        (lambda: {"a/" * 200 + "a.md": "x"}, "folders nest over"),
        (lambda: {PART.format(2): zipped({"a.md": "x"})}, "Part 1 of the export is missing"),
    ],
)
def test_a_bad_export_is_refused_and_changes_nothing(home, load, content, message):
    load({f"Top {A}.md": "# Top"})
    before = home.stored()
    with pytest.raises(InputError, match=message):
        load(content())
    assert home.stored() == before


def test_an_absolute_entry_lands_inside_the_corpus(home, load):
    load({f"{home.folder}/evil.md": "Text"})
    assert len(home.files()) == 1 and not list(home.folder.glob("evil*"))


def test_the_csv_file_shows_where_a_rows_value_ends(home, load):
    table, row, notes = f"Stock {1:032x}", f"{2:032x}", "Lift it.\nMind: the lid\n\n# Then\n\nrest"
    load(
        {
            f"{table}_all.csv": f'Name,Notes\nBox,"{notes}"\n',
            f"{table}/Box {row}.md": f"# Box\n\nNotes: {notes}\n\nBody.",
        }
    )
    page = home.pages()[row].page
    assert page.properties == (("Notes", "Lift it. Mind: the lid # Then rest"),)
    assert [block.text for block in page.blocks] == ["Body."]


def test_every_attachment_that_is_not_read_is_named_unless_it_is_media(load):
    page = f"Page {1:032x}"
    files = {f"{page}/{name}": "x" for name in ("a.eml", "b.docm", "c.PNG", "d.mp4")}
    [report] = load({f"{page}.md": "# Page", **files}).pages
    assert [problem.split()[1] for problem in report.problems] == ["a.eml:", "b.docm:"]


@pytest.mark.parametrize("line", ["<aside>\n💡 {}\n</aside>", "1. {}", "## {}", "See {} too."])
def test_without_folders_any_link_from_an_excluded_page_may_be_to_its_child(home, load, line):
    top, hidden, child = (f"{number:032x}" for number in (1, 2, 3))
    home.configure(exclude=[hidden])
    links = f"Back to [Top](Top%20{top}.md).\n\n" + line.format(f"[Pay](Pay%20{child}.md)")
    load(
        {
            f"Top {top}.md": f"# Top\n\n[HR](HR%20{hidden}.md)",
            f"HR {hidden}.md": f"# HR\n\n{links}",
            f"Pay {child}.md": "# Pay\n\nSalaries.",
        }
    )
    assert home.paths() == ["Top"]


def test_a_folder_that_only_resembles_an_earlier_one_replaces_nothing(home, load):
    common = {f"{number}.md": f"Rule {number}." for number in range(9)}
    for year in ("2025", "2026"):
        load({**common, "budget.md": f"For {year}."}, f"plans {year}.zip")
    assert len(home.files()) == 20


def test_a_row_is_not_taken_for_an_ordinary_page_of_its_title(home, load):
    top = f"Tea {1:032x}"
    load({f"{top}.md": "# Tea", f"{top}/Prices {2:032x}_all.csv": "Name,Cost\nTea,2\n"})
    assert home.paths() == ["Tea", "Tea/Prices/Tea"]
