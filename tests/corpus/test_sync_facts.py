"""A page says what Notion shows, by sync and by import alike."""

import re
from random import Random

import pytest

from agent.errors import AgentError
from agent.hldp import parse
from agent.sources.notion.numbers import number_text
from tests.notion_standin import block, prop, text


def test_struck_text_goes_and_numbers_stay(home, notion):
    def item(content, *children, **fields):
        return block("numbered_list_item", content, *children, **fields)

    old = text("400", "https://a.example", strikethrough=True)
    page = notion.add_page(
        [old],
        ["It is ", old, " 550."],
        item("Close", item("Left", list_format="letters"), item("Right")),
        item([old]),
        item("Call"),
        ["Then", text(" or not ", strikethrough=True), "do:"],
        item("Wait", list_start_index=4, list_format="roman"),
    )
    home.sync()
    found = parse(home.text(page))
    expected = ["It is 550.", "1. Close", "a. Left", "b. Right", "3. Call", "Then do:", "iv. Wait"]
    assert (found.title, [each.text for each in found.walk()]) == ("400", expected)


@pytest.mark.parametrize(
    ("value", "format", "shown"),
    [
        (0.07, "percent", "7%"),
        (1, "percent", "100%"),
        (-1200.5, "euro", "-€1,200.50"),
        (0.125, "dollar", "$0.125"),
        (1200.0, "franc", "1,200 CHF"),
        (5, "new_coin", "5 new coin"),
        (1234567, "number_with_commas", "1,234,567"),
        (2**53, "number", "9007199254740992"),
        (1e-7, "", "0.0000001"),
        (0.1 + 0.2, "", "0.3"),
        (1200.1 - 1200, "", "0.1"),
        (1.0000000001, "", "1.0000000001"),
        (123456789012345.67, "", "123456789012345.67"),
        (0, "euro", "€0"),
    ],
)
def test_a_number_is_written_as_notion_shows_it(value, format, shown):
    assert number_text(value, format) == shown


@pytest.mark.parametrize("searchable", [True, False])
def test_formats_come_from_the_schema_and_follow_it(home, notion, searchable):
    _, source = notion.add_database("Rows", searchable=searchable)
    total = {"relation_property_name": "Parts", "rollup_property_name": "Cost", "function": "sum"}
    columns = {"Parts": ("relation", {"data_source_id": source}), "Total": ("rollup", total)}
    notion.set_columns(source, Cost=("number", {"format": "euro"}), **columns)
    values = {
        "Cost": prop("number", 1200),
        "Done": prop("rollup", {"type": "number", "number": 0.5, "function": "percent_checked"}),
        "Sum": prop("formula", {"type": "number", "number": 0.1 + 0.2}),
        "Total": prop("rollup", {"type": "number", "number": 5, "function": "sum"}),
    }
    row = notion.add_page("Row", parent=source, properties=values)
    home.sync()
    assert home.body(row) == "Cost: €1,200\nDone: 50%\nSum: 0.3\nTotal: €5\n"
    notion.set_columns(source, Cost=("number", {"format": "pound"}), **columns)
    home.sync()
    assert "Cost: £1,200" in home.body(row)


def test_an_archived_row_is_marked_for_as_long_as_it_is(home, notion):
    row = notion.add_page("Row", parent=notion.add_database("Rows")[1], archived=True)
    home.sync()
    assert home.body(row) == "Archived: Yes\n"
    notion.set(row, archived=False)
    home.sync()
    assert home.body(row) == ""


@pytest.mark.parametrize("status", ["400", "403", "404"])
def test_a_database_that_refuses_its_query_fails_by_name(home, notion, cli, status):
    _, source = notion.add_database("Tickets", parent=notion.add_page("Top"))
    notion.add_page("Row", parent=source, searchable=False)
    notion.fail(status, path="query")
    assert re.search(rf"Failed: Top / Tickets: .* {status} \w+: \w+", cli("sync", code=1).stdout)


def test_a_refusal_of_archived_rows_or_a_database_that_is_gone_fails_nothing(home, notion):
    notion.knows_archived = False
    databases = [notion.add_database(name) for name in "abc"]
    rows = [notion.add_page("Row", parent=source) for _, source in databases]
    assert (home.sync().failed, home.ids()) == (0, set(rows))
    notion.freeze_search()
    notion.unshare(databases[0][0])
    assert (home.sync().failed, home.ids()) == (0, set(rows[1:]))


@pytest.mark.parametrize("case", ["mirrored", "refused", "new"])
def test_a_page_that_becomes_a_wiki_keeps_its_text(home, notion, case):
    page = notion.add_page("Wiki", "Welcome aboard.")
    notion.add_page("Guide", parent=page)
    if case != "new":
        home.sync()
    notion.make_wiki(page)
    if case == "refused":
        notion.fail("400", path=f"{page}/children")
    for _ in range(2):
        report = home.sync()
        assert (report.removed, report.failed, len(report.pages)) == (0, 0, case == "refused")
        assert "Welcome aboard." in home.body(page) and home.paths() == ["Wiki", "Wiki/Guide"]


def test_search_is_read_from_its_other_end_when_its_cursor_is_refused(home, notion):
    notion.page_size = 4
    pages = {notion.advance(60) or notion.add_page(str(number)) for number in range(7)}
    notion.fail("cursor", path="search")
    assert (home.sync().failed, home.ids()) == (0, pages)


def test_a_rejected_request_shows_notions_message_and_does_not_blame_the_network(home, notion):
    notion.fail("400")
    with pytest.raises(AgentError, match="validation_error: validation error") as raised:
        home.sync()
    assert "network" not in str(raised.value)


TYPED = r"""plain Wörter 值班 छुट्टी 42 1.5 2019. 40*30*20 __init__.py a_b_c <script> <!-- <b> </b>
\\files\team\_old C:\1 &amp; 3~5 $5 $x^2$ [a] [b]: a[i](x) #4 a|b ****1234
--> $400 5$ ``` ~~~ t.* > + f(**kw) it`s a[0](1.5)""".split()  # noqa: SIM905
KINDS = {
    "paragraph": "",
    "heading_2": "## ",
    "bulleted_list_item": "- ",
    "quote": "> ",
    "callout": "<aside>\n💡 ",
}


def test_every_letter_and_digit_of_the_live_text_arrives_in_order(home, notion, load):
    rng, export, expected = Random(0), {}, {}
    for number in range(150):
        blocks, lines, live = [], [f"# P{number}"], []
        for _ in range(rng.randint(1, 6)):
            kind, spans, line = rng.choice(list(KINDS)), [], []
            for word in rng.choices(TYPED, k=rng.randint(1, 6)):
                mark = rng.choice(["", "", "**", "*", "`", "~~"]) * word.isalnum()
                spans += [text(word, strikethrough=mark == "~~"), " "]
                line.append(mark + word + mark)
                live += [word] * (mark != "~~")
            blocks.append(block(kind, spans))
            lines.append(KINDS[kind] + " ".join(line) + "\n\n</aside>" * (kind == "callout"))
        id = notion.add_page(f"P{number}", *blocks)
        export[f"P {id}.md"], expected[id] = "\n\n".join(lines), live

    for route in (lambda: load(export), home.sync):
        route()
        for id, page in home.pages().items():
            parts = [*map("".join, page.page.properties), *(b.text for b in page.page.walk())]
            found, wanted = (re.sub(r"[\W_]", "", "".join(each)) for each in (parts, expected[id]))
            assert found == wanted, export[f"P {id}.md"]
        assert len(home.pages()) == 150
