import pytest

from agent.search.index import open_index, purge_index


def titles(wiki, query):
    return [source.title for source in wiki.answerer.search(query, 5)]


@pytest.mark.parametrize("word", ["请假", "成都", "猫", "ヘルプデスク", "IT", "Müller", "छुट्टी"])
def test_a_word_is_found_in_any_script(wiki, word):
    wiki.write("Other", "It is not here, and 这里什么都没有。")
    text = (
        "去成都出差前要请假，办公室有只橘猫。社内ヘルプデスクに連絡。Ask IT or Frau Müller. छुट्टी लें।"
    )
    wiki.write("Wanted", text)
    assert titles(wiki, word)[0] == "Wanted"


@pytest.mark.parametrize("query", ['"', "a OR", "NEAR(", "*", "heading: x", "\x00", "\ud800 ^"])
def test_a_query_is_never_syntax(wiki, query):
    wiki.write("Shed", "The shed is green.")
    assert titles(wiki, query) == []


def test_a_current_page_beats_an_archived_one(wiki):
    wiki.write("Hours", "Core hours are 9 to 4. Core hours matter.", folder="Archive")
    wiki.write("Hours (deprecated)", "Core hours are 8 to 3. Core hours matter.")
    wiki.write("How to archive mail", "Our core hours are 10 to 2, and have been since spring.")
    assert "10 to 2" in wiki.ask("What are the core hours?").text


@pytest.mark.parametrize("route", ["edit", "delete"])
def test_removed_text_leaves_the_file(wiki, route):
    for number in range(30):
        wiki.write(f"Page {number}", f"Shed {number} is green.")
    file = wiki.write("Plan", "We will buy Quillfeather.\n\n| A | B |\n|-|-|\n| Quillfeather | 1 |")
    assert titles(wiki, "quillfeather") and b"quillfeath" in wiki.stored()
    wiki.write("Plan", "We will buy nothing.") if route == "edit" else file.unlink()
    purge_index(wiki.corpus, wiki.config)
    assert b"uillfeath" not in wiki.stored()
    assert titles(wiki, "quillfeather") == []


@pytest.mark.parametrize("kept", [0, 50, 9000])
def test_a_truncated_index_is_rebuilt(wiki, cli, kept):
    wiki.write("Shed", "The shed is green.")
    cli("index")
    (file,) = (wiki.folder / "output/cache").glob("search-*")
    file.write_bytes(file.read_bytes()[:kept])
    assert cli("ask", "Is the shed green?").stdout.startswith("The shed is green.\nSource: Shed")


def test_every_page_that_holds_a_word_is_listed(wiki):
    wiki.write("Many", "An invoice. " * 60)
    wiki.write("Code", "```\nsend_invoices --all\n```\n\nIt is 100% done in May.")
    wiki.write("Heading", "## Invoicing, ÄRGER\n\nAsk IT. It may do.")
    (wiki.corpus / "Bad.hldp").write_text("[QUOTE]open")
    with open_index(wiki.corpus, wiki.config) as index:
        index.update()

        def found(query, offset=0):
            total, rows = index.pages_containing(query, offset, 2)
            return total, [title for _, title, _ in rows]

        assert [found("INVOIC"), found("invoic", 2)] == [(3, ["Code", "Heading"]), (3, ["Many"])]
        assert found("IT") == found("ärger") == (1, ["Heading"])
        assert found("May") == found("%") == found("_") == (1, ["Code"])
        assert [file for file, _ in index.unreadable()] == ["Bad.hldp"]
