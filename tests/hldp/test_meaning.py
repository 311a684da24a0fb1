import pytest

from agent.config import HldpConfig
from agent.hldp import Block, Page, Tag, interpret, toggle

RULES = HldpConfig()


def tagged(*blocks, properties=(), rules=RULES, **options):
    return interpret(Page("HLDP://a", "a", blocks, properties), rules, **options)


def test_properties_give_persona_quality_jump_and_chain():
    page = tagged(
        properties=[("人格体", "小舟"), ("质量", "高"), ("涌现", "懂了"), ("Trigger", "x")]
    )
    assert (page.persona, page.high_quality) == ("小舟", True)
    assert page.blocks == (Block(Tag.COGNITIVE_JUMP, "懂了"), Block(Tag.CAUSAL_CHAIN, "x"))


def test_defaults_apply_where_a_page_says_nothing():
    assert (tagged().persona, tagged().high_quality) == ("", False)
    assert not tagged(properties=[("Quality", "not high")]).high_quality
    assert tagged(verified=True).high_quality
    assert tagged(rules=HldpConfig(default_persona="Pilot")).persona == "Pilot"


def test_a_marked_section_runs_to_the_next_heading_of_its_level():
    inside = [Block(Tag.HEADING_2, "💭 Reasoning"), Block(None, "a"), Block(Tag.HEADING_3, "b")]
    after = Block(Tag.HEADING_2, "Plan")
    assert tagged(*inside, after).blocks == (Block(Tag.THINKING, "", inside), after)


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("💡 Insight: small is fast", Tag.COGNITIVE_JUMP),
        ("二、核心认知：先量后改", Tag.COGNITIVE_JUMP),
        ("思考过程\n先看日志", Tag.THINKING),
        ("Thinking of leaving? Talk to us.", Tag.CALLOUT),
    ],
)
def test_a_callout_takes_the_tag_that_heads_it(text, tag):
    assert tagged(Block(Tag.CALLOUT, text)).blocks == (Block(tag, text),)


def test_a_toggle_is_tagged_or_unfolded():
    body = [Block(None, "a")]
    assert toggle("思维链", body, RULES) == [Block(Tag.THINKING, "思维链", body)]
    assert toggle("More", body, RULES) == [Block(None, "More"), *body]


def test_two_arrows_make_a_chain_except_in_tables_and_code():
    others = [Block(None, "a → b"), Block(None, "| a → b → c |"), Block(Tag.CODE_BLOCK, "→ →")]
    page = tagged(Block(None, "a → b → c"), *others)
    assert page.blocks == (Block(Tag.CAUSAL_CHAIN, "a → b → c"), *others)


def test_an_opening_path_line_replaces_the_ancestry():
    page = tagged(Block(None, "HLDP://x/y\nrest"))
    assert (page.path, page.blocks) == ("HLDP://x/y", (Block(None, "rest"),))
