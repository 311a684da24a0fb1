"""The Corpus tab's routes."""

import pytest

from agent.answer.browse import find_section
from agent.hldp import Block, Page, Tag, write
from tests.daemon.harness import NEVER, configure, wait_for
from tests.serving.office import ASK_TOKEN, PARKING, ask, furnish, workers

COLLEAGUE = {"Authorization": f"Bearer {ASK_TOKEN}"}


def test_every_page_with_the_word_is_listed_and_unreadable_files_are_named(serve, tmp_path):
    corpus = furnish(tmp_path) / "corpus"
    (tmp_path / ".env").unlink()
    (corpus / "Many.md").write_text("Pay each invoice.\n\n" * 60)
    for number in range(59):
        (corpus / f"{number}.md").write_text(f"```\nsend_invoices({number})\n```")
    (corpus / "Broken.hldp").write_text("[QUOTE]Never closed")
    (corpus / "Long.md").write_text("Filler.\n\n" * 30_000 + "## End\n\nThe last word is quokka.")
    server = serve(limits={"IDLE_SECONDS": 1})

    def post(path, **fields):
        return server.http.post(f"/api/{path}", json=fields).json()

    first, second = (post("pages", query="invoice", offset=offset) for offset in (0, 50))
    assert len({page["identity"] for page in first["pages"] + second["pages"]}) == 60
    assert first["matches"] == 60 and post("pages", query='"NEAR(')["matches"] == 0
    [unreadable] = first["unreadable"]
    assert unreadable["file"] == "Broken.hldp" and "never closed" in unreadable["error"]

    page = post("page", identity="Long.md", heading="End", quote="The last word is quokka.")
    assert page["hldp"][slice(*page["section"])] == "The last word is quokka."
    assert "no longer in the corpus" in post("page", identity="../config.json")["error"]
    assert "query" in post("pages", query=3)["error"]
    wait_for(lambda: not workers(server))


def test_both_tabs_follow_the_model_to_its_folder_and_forget_reaches_them(serve, cli, project):
    (project.folder / "other").mkdir()
    (project.folder / "other" / "Bikes.md").write_text("Bicycle parking is in the cellar.")
    project.write("Desk.md", "## Quokkas\n\nAsk IT in May.")
    configure(project.folder, dashboard={"port": 0}, schedule={"cron": NEVER})
    server = serve()

    def found(query):
        pages = server.http.post("/api/pages", json={"query": query}).json()["pages"]
        return [page["title"] for page in pages]

    source = server.http.post("/api/page", json={"identity": "Desk.md", "heading": "Quokkas"})
    assert source.json()["section"] and source.json()["tokens"] is None
    assert found("IT") == found("May") == found("uokka") == ["Desk"]
    answer = ask(server, "Who do I ask about quokkas?").json()
    wrong = {**answer, "pages": [source["identity"] for source in answer["sources"]]}
    server.http.post("/api/wrong", json=wrong).raise_for_status()
    assert "Ask IT" in server.http.get("/api/feedback").text
    cli("forget", "Desk", "--yes")
    assert server.http.get("/api/feedback").json() == found("uokka") == []
    assert ask(server, answer["question"]).json()["kind"] == "refused"

    cli("train", "other")
    assert found("") == [ask(server, PARKING).json()["source"]["title"]] == ["Bikes"]


def test_a_colleague_reads_pages_but_nothing_of_runs_or_syncs(office):
    found = office.http.post("/api/pages", json={"query": "试用"}, headers=COLLEAGUE).json()
    [row] = found["pages"]
    page = office.http.post("/api/page", json=row, headers=COLLEAGUE).json()
    assert "75天" in page["hldp"]
    assert not {"exam", "reports", "unreadable", "problems"} & {*found, *row, *page}


def test_the_read_only_dashboard_shows_no_page(watching):
    assert watching.post("/api/pages", json={"query": ""}).status_code == 403
    assert watching.get("/v1/models").status_code == 403
    assert "#corpus" not in watching.get("/").text


@pytest.mark.parametrize(
    ("heading", "quote", "first", "last"),
    [
        ("Leeds > Hours", "Open at nine.", 6, 6),
        ("Leeds > Hours", "", 5, 9),
        ("York > Hours", "", 1, 2),
        ("Leeds > Hours", "- Lock up.\n- Go home.", 8, 9),
        ("Leeds", "Day: Friday; Desk: Oona", 4, 4),
        ("", "Go home.", 9, 9),
    ],
)
def test_a_section_is_found_under_its_own_heading(heading, quote, first, last):
    blocks = [
        *(
            Block(Tag.HEADING_1, "York"),
            Block(Tag.HEADING_2, "Hours"),
            Block(None, "Open at nine."),
        ),
        *(Block(Tag.HEADING_1, "Leeds"), Block(None, "| Friday | Oona |")),
        *(Block(Tag.HEADING_2, "Hours"), Block(None, "Open at nine."), Block(Tag.QUOTE, "Hm.")),
        *(Block(Tag.LIST_ITEM, "Lock up."), Block(Tag.LIST_ITEM, "Go home.")),
    ]
    hldp = write(Page("HLDP://Hours", "Hours", blocks))
    start, end = find_section(hldp, heading, quote)
    lines = hldp.partition("[CONTENT]\n")[2].replace("\n\n", "\n").split("\n")
    marked = hldp[start:end].removesuffix("\n[/CONTENT]")
    assert [line for line in marked.split("\n") if line] == lines[first : last + 1]
    assert (start > hldp.index("Leeds")) == (first > 3)
    assert find_section(hldp, "Gone", "No such words") is None
