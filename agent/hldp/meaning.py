"""The rules that give a converted page its meaning tags."""

import re
from collections.abc import Iterable, Sequence

from agent.config import HldpConfig
from agent.hldp.page import SCHEME, Block, Page
from agent.hldp.tags import HEADINGS, Tag

# What heads a section: its first words, without emoji, numbering or emphasis, up to a colon.
_HEAD = re.compile(r"[\W\d_]*(?:[一二三四五六七八九十]+、\s*)?([^:：\n(（·|—]{0,60})")
_TRIM = re.compile(r"[\W\d_]+$")


def interpret(page: Page, rules: HldpConfig, verified: bool = False) -> Page:
    """Tag a freshly converted page. `verified` is a wiki page's verification."""
    path, blocks = page.path, list(page.blocks)
    if blocks and blocks[0].tag is None and blocks[0].text.startswith(SCHEME):
        path, _, rest = blocks[0].text.partition("\n")
        blocks[0] = Block(None, rest)

    persona, high_quality = "", verified
    properties, stated = [], []
    for name, value in page.properties:
        if _among(name, rules.cognitive_jump_properties):
            stated.append(Block(Tag.COGNITIVE_JUMP, value))
        elif _among(name, rules.causal_chain_properties):
            stated.append(Block(Tag.CAUSAL_CHAIN, value))
        else:
            properties.append((name, value))
        if _among(name, rules.persona_properties):
            persona = persona or value
        if _among(name, rules.quality_properties):
            high_quality |= _among(_head(value), rules.quality_high_values)
    persona = persona or rules.default_persona or ""
    blocks = stated + _tag(blocks, rules, inside=None)
    return Page(path, page.title, blocks, properties, persona, high_quality)


def toggle(summary: str, children: Sequence[Block], rules: HldpConfig) -> list[Block]:
    """A toggle's content in reading order, under a meaning tag if its summary asks for one."""
    if tag := _marked(summary, rules):
        return [Block(tag, summary, children)]
    return [Block(None, summary), *children]


def _among(word: str, words: Iterable[str]) -> bool:
    return word.casefold() in map(str.casefold, words)


def _head(text: str) -> str:
    match = _HEAD.match(text)
    return _TRIM.sub("", match[1]) if match else ""


def _marked(heading: str, rules: HldpConfig) -> Tag | None:
    head = _head(heading)
    for tag, markers in (
        (Tag.COGNITIVE_JUMP, rules.cognitive_jump_markers),
        (Tag.CAUSAL_CHAIN, rules.causal_chain_markers),
        (Tag.THINKING, rules.thinking_markers),
    ):
        if _among(head, markers) or _among(head.removesuffix("s"), markers):
            return tag
    return None


def _tag(blocks: Sequence[Block], rules: HldpConfig, inside: Tag | None) -> list[Block]:
    tagged, at = [], 0
    while at < len(blocks):
        block, at = blocks[at], at + 1
        if block.tag in HEADINGS and (tag := _marked(block.text, rules)) and tag != inside:
            ends = HEADINGS[: HEADINGS.index(block.tag) + 1]
            end = next((i for i in range(at, len(blocks)) if blocks[i].tag in ends), len(blocks))
            block, at = Block(tag, "", [block, *_tag(blocks[at:end], rules, tag)]), end
        elif block.tag is None and inside is not Tag.CAUSAL_CHAIN and _is_chain(block.text):
            block = Block(Tag.CAUSAL_CHAIN, block.text)
        elif block.tag is Tag.CALLOUT or block.children:
            tag = block.tag
            if tag is Tag.CALLOUT and (block.text or block.children):
                tag = _marked(block.text or block.children[0].text, rules) or tag
            block = Block(tag, block.text, _tag(block.children, rules, tag))
        tagged.append(block)
    return tagged


def _is_chain(text: str) -> bool:
    return text.count("→") >= 2 and not text.startswith("|")
