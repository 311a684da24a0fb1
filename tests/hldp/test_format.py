from contextlib import suppress

import pytest
from hypothesis import given, settings

from agent.errors import InputError
from agent.hldp import TOKENS, Block, Page, Tag, escape, parse, scan, write
from tests.hldp.strategies import pages, texts

ON_CALL = """\
[HLDP_PATH]HLDP://Handbook/On-call[/HLDP_PATH]
[TITLE]On-call[/TITLE]
[PERSONA]Pilot[/PERSONA]
[QUALITY_HIGH]
[CONTENT]
Owner: Platform team
[HEADING_2]Paging[/HEADING_2]
[LIST_ITEM]Answer within 12 minutes.[/LIST_ITEM]
[CAUSAL_CHAIN]stale tide table → wrong slots → boarding stops[/CAUSAL_CHAIN]
[/CONTENT]
"""


def test_there_are_thirty_distinct_tags():
    assert len(set(TOKENS)) == 30


def test_a_full_page_is_read_and_written_back_unchanged():
    page = parse(ON_CALL)
    assert (page.title, page.persona, page.high_quality) == ("On-call", "Pilot", True)
    assert page.properties == (("Owner", "Platform team"),)
    assert page.blocks[1] == Block(Tag.LIST_ITEM, "Answer within 12 minutes.")
    assert write(page) == ON_CALL


@settings(max_examples=400)
@given(pages)
def test_write_then_parse_returns_the_page(page):
    assert parse(write(page)) == page


@given(texts)
def test_a_block_keeps_every_visible_character(text):
    page = parse(write(Page("p", "t", [Block(None, text), Block(Tag.QUOTE, text)])))
    assert (
        "".join("".join(block.text for block in page.blocks).split()) == "".join(text.split()) * 2
    )


@given(texts)
def test_escaped_text_holds_no_tag(text):
    assert list(scan(escape(text))) == [(text, "")]


@given(texts)
def test_any_text_is_a_stable_page_or_a_clear_error(text):
    with suppress(InputError):
        page = parse(text)
        assert parse(write(page)) == page


def test_a_hand_written_file_needs_no_header():
    page = parse("Some words. [THINKING]Why?[/THINKING] More.\r\n", path="HLDP://n", title="n")
    blocks = [Block(None, "Some words."), Block(Tag.THINKING, "Why?"), Block(None, "More.")]
    assert page == Page("HLDP://n", "n", blocks)


def test_code_keeps_its_indentation():
    page = Page("p", "t", [Block(Tag.CODE_BLOCK, "  a\n\n    b")])
    assert parse(write(page)).blocks[0].text == "  a\n\n    b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n[QUOTE]b", r"line 2: \[QUOTE\] is never closed"),
        ("a\n\nb[/QUOTE]", r"line 3: \[/QUOTE\] closes nothing"),
        ("[CONTENT]\n[QUOTE]\n[/CONTENT]", r"line 2: \[QUOTE\] is never closed"),
        ("[QUOTE]" * 5000, "nest over 100 deep"),
    ],
    ids=["unclosed", "unopened", "crossed", "deep"],
)
def test_broken_tags_are_named_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)
