"""What goes with a page that is removed, seen through the commands."""

from contextlib import closing
from pathlib import Path

import pytest

from agent.corpus.sync_index import FILE_NAME
from agent.runs.question_cache import QuestionCache
from tests.corpus.documents import zipped
from tests.notion_standin import block
from tests.pipeline.test_privacy import holding

A, B = "a" * 32, "b" * 32
SAFE = "The safe in the cellar is called Zqvaultxq by the staff."


@pytest.fixture
def quoted(home, cli):
    """Whether an answer has the marker."""
    home.configure("answer", model=False, embedding_model=False, reranker_model=False)
    home.corpus.mkdir()
    (home.corpus / "Lunch.md").write_text("# Lunch\n\nLunch is served on Thursdays.\n")
    return lambda: "Zqvaultxq" in cli("ask", "What is the safe in the cellar called?").stdout


def exclude(home, cli, route, id):
    match route:
        case "forget":
            cli("forget", "Cellar", "--yes")
        case "id":
            home.configure(exclude=[id])
        case "glob":
            home.configure("corpus", exclude=["**/Cellar*.*"])


@pytest.mark.parametrize("route", ["forget", "id", "glob"])
def test_a_synced_attachment_goes_with_its_page(route, home, notion, cli, quoted):
    file = block("file", caption=[], **notion.upload("plan.txt", SAFE.encode()))
    id = notion.add_page("Cellar", "It is damp.", file)
    cli("sync")
    assert quoted()
    exclude(home, cli, route, id)
    assert not quoted()
    notion.rename(id, "Basement")
    cli("sync")
    assert not quoted()
    assert holding(home.folder / ("output" if route == "glob" else ""), "Zqvaultxq") == []


@pytest.mark.parametrize("suffix", [f" {A}", ""])
@pytest.mark.parametrize("route", ["forget", "glob"])
def test_an_imported_attachment_goes_with_its_page(route, suffix, home, cli, quoted):
    link = f"Cellar{suffix}/plan.txt"
    export = {f"Cellar{suffix}.md": f"# Cellar\n\n[plan]({link.replace(' ', '%20')})", link: SAFE}
    export[f"Roof {B}.md"] = "# Roof\n\nIt is flat."
    for name in ("notes.zip", "notes (1).zip"):
        (home.folder / name).write_bytes(zipped(export))
    cli("import", "notes.zip")
    assert quoted()
    exclude(home, cli, route, A)
    assert not quoted()
    cli("import", "notes (1).zip")
    assert not quoted()
    if route == "forget":
        assert holding(home.corpus, "Zqvaultxq") == holding(home.corpus, "Cellar") == []


def test_withheld_pages_are_kept_but_neither_read_nor_quoted(home, notion, cli, quoted):
    top = notion.add_page("Cellar", SAFE)
    for number in range(30):
        notion.add_page(f"Shelf {number}", f"Shelf {number} holds wine.", parent=top)
    notion.add_page("Roof", "It is flat.")
    cli("sync")
    assert quoted()
    notion.unshare(top)
    cli("sync", code=1)
    assert holding(home.corpus, "Zqvaultxq") and home.paths() == ["Lunch", "Roof"]
    assert not quoted() and holding(home.folder / "output", "Zqvaultxq") == []
    notion.set(top, shared=True)
    cli("sync")
    assert quoted()


def test_losing_the_sync_index_brings_no_excluded_page_back(home, notion, cli, quoted):
    top = notion.add_page("Private", "Keep out.")
    notion.add_page("Cellar", SAFE, parent=top)
    notion.add_page("Roof", "It is flat.")
    cli("sync")
    home.configure(exclude=[top])
    (home.corpus / FILE_NAME).unlink()
    assert not quoted()
    cli("sync")
    assert home.paths() == ["Lunch", "Roof"]


@pytest.mark.parametrize("copy", ["corpus/old/Copy.md", "elsewhere/Copy.md"])
def test_an_indexed_copy_is_forgotten_too(copy, home, cli, quoted):
    (home.corpus / "Cellar.md").write_text(f"# Cellar\n\n{SAFE}\n")
    (home.folder / copy).parent.mkdir()
    (home.folder / copy).write_text(f"# Cellar\r\n\r\n**{SAFE}**\r\n")
    if copy.startswith("elsewhere"):
        (home.corpus / "linked").symlink_to(home.folder / "elsewhere")
    assert quoted()
    cli("forget", "corpus/Cellar.md", "--yes")
    assert holding(home.folder / "output", "Zqvaultxq") == [] and not quoted()
    (home.corpus / "Back.md").write_text(f"# Cellar\n\n{SAFE}\n")
    assert not quoted() and holding(home.folder / "output", "Zqvaultxq") == []


def test_forgetting_a_saved_copy_takes_the_notion_page_too(home, notion, cli, quoted):
    notion.add_page("Cellar", SAFE)
    cli("sync")
    (home.corpus / "Saved.md").write_text(f"# Cellar\n\n{SAFE}\n")
    assert quoted()
    cli("forget", "corpus/Saved.md", "--yes")
    cli("sync")
    assert not quoted()


@pytest.mark.parametrize("has_pages", [True, False])
@pytest.mark.parametrize("delimiter", ",;")
def test_a_title_column_of_passwords_need_not_come_first(delimiter, has_pages, home, load):
    table = "Service,Password,Owner\nMail,heron gate,Oona\n".replace(",", delimiter)
    export = {f"Logins {A}.csv": table}
    if has_pages:
        export[f"Logins {A}/heron gate {B}.md"] = "# heron gate\n\nService: Mail\nOwner: Oona\n"
    load(export)
    assert b"heron" not in home.stored() and b"Oona" in home.stored()


@pytest.mark.parametrize(
    ("table", "title", "shown"),
    [
        ("Password,Service\nheron gate,Mail", "heron gate", "[redacted]"),
        ("Service;Password\nMail;heron gate", "heron gate", "[redacted]"),
        ("Password,Service\nheron gate,Mail server", "Mail server", "Mail server"),
    ],
)
def test_nor_in_an_export_that_was_copied_in(table, title, shown, home):
    row = home.corpus / f"Logins {A}/{title} {B}"
    row.mkdir(parents=True)
    (home.corpus / f"Logins {A}.csv").write_text(table)
    row.with_suffix(".md").write_text(f"# {title}\n\nOwner: Oona\n")
    (row / f"Notes {'c' * 32}.md").write_text("# Notes\n\nIt was set in May.\n")
    assert home.paths() == [f"Logins/{shown}", f"Logins/{shown}/Notes"]


def test_a_copy_with_another_secret_is_not_deleted_but_leaves_the_caches(home, cli, quoted):
    for name, secret in (("Cellar", "tide4river"), ("Copy", "moss7stone")):
        (home.corpus / f"{name}.md").write_text(f"# Cellar\n\n{SAFE}\n\nPassword: {secret}\n")
    assert quoted()
    with closing(QuestionCache(home.folder / "output", home.corpus)) as questions:
        pairs = [("What is the safe called?", "Zqvaultxq")]
        questions.add("writer", [(name, name, pairs) for name in ("Cellar.md", "Copy.md")])
    cli("forget", "corpus/Cellar.md", "--yes")
    assert holding(home.folder, "Zqvaultxq") == ["corpus/Copy.md"] and not quoted()


@pytest.mark.parametrize("target", ["hr/private/Cellar.md", "hr/private"])
def test_a_link_does_not_get_round_a_glob(target, home, quoted):
    (home.corpus / "hr/private").mkdir(parents=True)
    (home.corpus / "hr/private/Cellar.md").write_text(f"# Cellar\n\n{SAFE}\n")
    link = home.corpus / Path(target).name
    link.symlink_to(target)
    home.configure("corpus", exclude=[f"/{link.name}"] if link.is_file() else [])
    assert quoted()
    home.configure("corpus", exclude=["hr/private"])
    assert not quoted()


def test_an_attachment_can_be_forgotten_alone(home, notion, cli, quoted):
    notion.add_page("Cellar", block("file", caption=[], **notion.upload("a.txt", SAFE.encode())))
    cli("sync")
    assert quoted()
    cli("forget", "a.txt", "--yes")
    cli("sync", "--full")
    assert holding(home.folder, "Zqvaultxq") == [] and home.paths() == ["Cellar", "Lunch"]
