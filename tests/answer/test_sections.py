from hypothesis import given
from hypothesis import strategies as st

from agent.config import HldpConfig
from agent.hldp import Block, Page, Tag
from agent.search.sections import LIST_SIZE, SIZE, sections_of, size
from agent.sources.markdown import file_page
from tests.hldp.strategies import pages

FILLER = "The shed is painted green every other spring. "


def sections(markdown):
    page = file_page("Page.md", f"# Page\n\n{markdown}", (), HldpConfig())
    return [(section.heading, section.text) for section in sections_of(page)]


def test_a_list_keeps_its_lead_in_its_numbers_and_its_addresses():
    found = sections(
        f"## Bikes\n\n### Hire\n\n{FILLER * 12}\n\nTo hire one:\n\n"
        "1. Fill in [the form](https://example.org/f).\n2. Take a key."
    )
    steps = "To hire one:\n1. Fill in the form (https://example.org/f).\n2. Take a key."
    assert (found[-1][0], found[-1][1].endswith(steps)) == ("Bikes > Hire", True)


def test_a_long_list_is_given_whole_in_short_and_in_parts_under_its_lead_in():
    items = "".join(f"- Perk {n}: it is good. {FILLER * 3}\n" for n in range(9))
    overview, *parts = (text for _, text in sections(f"You get:\n\n{items}"))
    assert overview.splitlines() == ["You get:", *(f"- Perk {n}: it is good. …" for n in range(9))]
    assert all(part.startswith("You get:\n- Perk") for part in parts)
    assert sum(part.count("- Perk") for part in parts) == 9


def test_a_row_stands_with_its_header():
    found = sections("| Plan | Price |\n| --- | --- |\n| Small | €5 |\n| Large | €9 |")
    assert ("", "Plan: Large; Price: €9") in found


def test_a_sentence_that_refers_back_stays_with_the_one_before():
    for before in range(5, 14):
        found = sections(f"{FILLER * before}Oona keeps the keys. She is in at 9. {FILLER * 9}")
        assert any("Oona keeps the keys. She is in at 9." in text for _, text in found)


def test_a_condition_in_the_next_paragraph_stays_with_its_rule():
    rule, condition = (
        f"{FILLER * 12}You may borrow the van.",
        "But only if Nora agrees to it first.",
    )
    assert any(f"van.\n{condition}" in text for _, text in sections(f"{rule}\n\n{condition}"))


def test_a_lead_in_or_the_title_of_a_page_below_is_no_section():
    found = sections(
        "Pension\n\n## Pay\n\nGood reasons:\n\n## Leave\n\nIt is unpaid.\n\nParenthood"
    )
    assert found == [("Leave", "It is unpaid.")]


@given(pages)
def test_any_page_gives_sections(page):
    assert all(section.text.strip() for section in sections_of(page))


sentences = st.integers(0, 10**6).map(lambda n: f"Room {n} holds the {'long ' * (n % 20)}boat.")
blocks = st.builds(
    Block,
    st.sampled_from([None, Tag.LIST_ITEM, Tag.QUOTE, Tag.CALLOUT]),
    st.lists(sentences, min_size=1, max_size=20).map(" ".join),
)


@given(st.lists(blocks, max_size=8))
def test_every_sentence_is_whole_in_a_section_that_can_be_quoted(blocks):
    found = [section.text for section in sections_of(Page("HLDP://A", "A", blocks))]
    assert all(size(text) <= LIST_SIZE + SIZE // 2 for text in found)
    for block in blocks:
        for sentence in block.text.replace(". ", ".\n").splitlines():
            assert any(sentence in text for text in found)


def test_steps_stay_together_around_their_notes_and_commands():
    steps = (
        "To restart:\n\n1. Stop it.\n\n```\nship stop\n```\n\nWait for the light.\n\n2. Start it."
    )
    found = [text for _, text in sections(f"{FILLER * 12}\n\n{steps}")]
    assert "To restart:\n1. Stop it.\nship stop\nWait for the light.\n2. Start it." in found
