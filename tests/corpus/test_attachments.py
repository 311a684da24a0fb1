import json

import httpx
import pytest

from agent.config import HldpConfig
from agent.corpus.importing import import_pages
from agent.errors import InputError
from agent.hldp import write
from agent.sources.documents import document_page
from agent.sources.notion.hosted import is_hosted
from tests.corpus.documents import docx, grid, paragraph, pdf, run, zipped
from tests.corpus.test_reading import put
from tests.notion_standin import block, prop

A, B = "a" * 32, "b" * 32
MANUAL = pdf("The boiler is serviced by Oona Marsh each", "March.", "Password: tide4river")


def body(name, data):
    text = write(document_page(name, data, ["Top"], HldpConfig()))
    return text.partition("[CONTENT]\n")[2].removesuffix("\n[/CONTENT]\n")


def test_a_pdf_keeps_its_sentences_whole():
    lines = ["Leave", "You may work from abroad for up to 20 days a year, unless", "Oona objects."]
    assert body("a.PDF", pdf(*lines, "1. Ask.")) == f"Leave\n{lines[1]} Oona objects.\n1. Ask."


def test_a_word_file_keeps_its_structure_and_only_its_live_text():
    item = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
    up = '<w:vertAlign w:val="superscript"/>'
    deleted = "<w:del><w:r><w:delText>300 </w:delText></w:r></w:del>"
    data = docx(
        paragraph("Rates", style='<w:pStyle w:val="Heading2"/>'),
        paragraph("It is ", deleted, run("400 ", "<w:strike/>"), run("550 &lt;net&gt;", "<w:b/>")),
        paragraph(
            run("Live", '<w:strike w:val="0"/>'), run(" 1", "<w:dstrike/>"), " 10", run("3", up)
        ),
        paragraph("Styled.", style='<w:pStyle w:val="ListNumber"/>'),
        paragraph("Ask.", style=item),
        paragraph("Pay.", style=item),
        grid(["Plan", "Price"], ["Small", "4"]),
    )
    assert body("a.docx", data) == (
        "[HEADING_2]Rates[/HEADING_2]\nIt is 550 <net>\n\nLive 10^3\n"
        "[LIST_ITEM]1. Styled.[/LIST_ITEM]\n[LIST_ITEM]1. Ask.[/LIST_ITEM]\n"
        "[LIST_ITEM]2. Pay.[/LIST_ITEM]\n| Plan | Price |\n| --- | --- |\n| Small | 4 |"
    )


def test_text_is_no_markup_and_a_table_is_a_table():
    assert body("a.txt", "# 1 *a*\r\n[TITLE]".encode("utf-16")) == "# 1 *a*\n\\[TITLE]"
    assert body("a.csv", b"a;b\n1,5;2") == "| a | b |\n| --- | --- |\n| 1,5 | 2 |"


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("a.pdf", lambda: b"<html>", "damaged"),
        ("a.pdf", pdf, "no text"),
        ("a.docx", lambda: MANUAL, "damaged"),
        ("a.docx", lambda: zipped({"a.txt": "x"}), "no text"),
        ("a.docx", lambda: zipped({"word/document.xml": bytes(65 * 2**20)}), "unpacks to over"),
        ("a.txt", lambda: "值班".encode("gbk"), "not UTF-8"),
        ("a.txt", lambda: b"x" * 5_000_001, "over the limit"),
        ("a.xlsx", lambda: b"x", "only PDF"),
    ],
)
def test_an_unreadable_file_says_why(name, data, why):
    with pytest.raises(InputError, match=why):
        body(name, data())


def test_sync_reads_hosted_files_without_the_token_and_only_on_a_change(home, notion):
    top, (_, source) = notion.add_page("Top"), notion.add_database("Rows")
    outside = {"url": notion.upload("outside.txt", b"Outside")["file"]["url"]}
    page = notion.add_page(
        "Boiler",
        block(
            "toggle",
            "Files",
            block("pdf", caption=[], file=notion.upload("a b.pdf", MANUAL)["file"]),
        ),
        block("file", caption=[], name="outside.txt", type="external", external=outside),
        block("file", caption=[], **notion.upload("scan.pdf", pdf())),
    )
    files = prop("files", [notion.upload("terms.txt", b"Net 30")])
    notion.add_page("Row", parent=source, properties={"Files": files})
    [report] = home.sync().pages
    assert "scan.pdf: it holds no text" in report.problems[0] and report.redactions == "1 password"
    assert home.paths() == ["Boiler", "Boiler/a b.pdf", "Rows/Row", "Rows/Row/terms.txt", "Top"]
    assert b"Oona Marsh each March." in home.stored() and b"tide4river" not in home.stored()
    assert len(notion.downloads) == 3 and notion.token not in repr(notion.downloads)

    notion.move(page, top)
    home.sync()
    assert "Top/Boiler/a b.pdf" in home.paths()
    assert [again.problems for again in home.sync(full=True).pages] == [report.problems]
    assert len(notion.downloads) == 3

    notion.edit(page, block("file", caption=[], **notion.upload("a b.pdf", pdf("By Bo"))))
    home.sync()
    assert b"By Bo" in home.stored() and b"Oona" not in home.stored()


def test_a_failed_or_oversized_download_is_reported_and_costs_nothing_else(home, notion, cli):
    lost, large = notion.upload("lost.txt", None), notion.upload("large.txt", bytes(2**25 + 1))
    notion.add_page("Page", *(block("file", caption=[], **file) for file in (lost, large)))
    shown = cli("sync").stdout
    assert "lost.txt: its host answered 503" in shown and "large.txt: over the limit" in shown
    notion.files[httpx.URL(lost["file"]["url"]).path] = b"Found"
    home.sync()
    assert home.paths() == ["Page", "Page/lost.txt"]
    assert sum("large" in path for path, _ in notion.downloads) == 1


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://prod-files-secure.s3.us-west-2.amazonaws.com/a/b.pdf", True),
        ("https://s3.us-west-2.amazonaws.com/secure.notion-static.com/a.pdf", True),
        ("https://file.notion.so/f/a.pdf", True),
        ("http://file.notion.so/f/a.pdf", False),
        ("https://file.notion.so.example.com/a.pdf", False),
        ("https://file.notion.so@example.com/a.pdf", False),
    ],
)
def test_only_notions_hosts_count(url, allowed):
    assert is_hosted(httpx.URL(url), httpx.URL("https://api.notion.com")) == allowed


def test_import_reads_the_files_of_a_page_and_reports_the_others(home, cli):
    export = {
        f"Top {A}.md": "# Top",
        f"Top {A}/manual.pdf": MANUAL,
        f"Top {A}/notes.md": "Some *notes*",
        f"Top {A}/codes.csv": "Room;Password\nLobby;plumtree",
        f"Top {A}/budget.xlsx": "x",
        f"Top {A}/photo.png": "x",
        "guide.md": "See [the terms](files/the%20terms%20(old).txt).",
        "files/the terms (old).txt": "Net 30",
        "files/loose.txt": "Loose",
    }
    report = json.loads(cli("import", put(home.folder / "export", export), "--json").stdout)
    attached = ["Top/codes.csv", "Top/manual.pdf", "Top/notes.md"]
    assert home.paths() == ["Top", *attached, "guide", "guide/the terms (old).txt"]
    assert b"tide4river" not in home.stored() and b"plumtree" not in home.stored()
    assert "budget.xlsx: only PDF" in str(report["pages"]) and "loose.txt" in report["notes"][0]


@pytest.mark.parametrize(
    ("route", "how"),
    [
        *((route, how) for route in ("sync", "import") for how in ("exclude", "forget", "delete")),
        ("markdown", "forget"),
    ],
)
def test_an_attachment_goes_with_its_page(home, notion, cli, route, how):
    notion.add_page("Other", id=B)
    notion.add_page(
        "Boiler", block("file", caption=[], **notion.upload("m.pdf", MANUAL)), parent=B, id=A
    )
    stem = "Boiler" if route == "markdown" else f"Other {B}/Boiler {A}"
    files = {f"Other {B}.md": "# Other", f"{stem}.md": "[m](Boiler/m.pdf)", f"{stem}/m.pdf": MANUAL}
    export = put(home.folder / "export", files)
    refresh = home.sync if route == "sync" else lambda: import_pages(export, home.config)
    refresh()
    assert len(home.paths()) == 3
    if how == "forget":
        cli("forget", "Boiler", "--yes")
        assert b"Oona" not in home.stored()
    elif how == "exclude":
        home.configure(exclude=[A])
        assert home.paths() == ["Other"]
    else:
        notion.trash(A)
        (export / f"{stem}.md").unlink()
    refresh()
    assert home.paths() == ["Other"] and b"Oona" not in home.stored()
