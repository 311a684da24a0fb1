"""From a page to HLDP text."""

from collections.abc import Sequence

from agent.hldp.page import Block, Page
from agent.hldp.parser import PROPERTY
from agent.hldp.tags import QUALITY_HIGH, QUALITY_MEDIUM, Tag, escape

FOOTER = f"[/{Tag.CONTENT}]\n"


def write(page: Page) -> str:
    properties = "".join(f"{escape(name)}: {escape(value)}\n" for name, value in page.properties)
    body = _blocks(page.blocks)
    if page.blocks and page.blocks[0].tag is None and PROPERTY.match(page.blocks[0].text):
        body = "\n" + body  # A blank line ends the properties.
    return write_header(page) + properties + body + FOOTER


def write_header(page: Page) -> str:
    lines = [_pair(Tag.HLDP_PATH, page.path), _pair(Tag.TITLE, page.title)]
    if page.persona:
        lines.append(_pair(Tag.PERSONA, page.persona))
    lines += [QUALITY_HIGH if page.high_quality else QUALITY_MEDIUM, f"[{Tag.CONTENT}]\n"]
    return "\n".join(lines)


def _pair(tag: Tag, text: str) -> str:
    return f"[{tag}]{escape(text, before_tag=True)}[/{tag}]"


def _blocks(blocks: Sequence[Block]) -> str:
    lines = []
    for at, block in enumerate(blocks):
        if block.tag is None:
            gap = "\n" if at and blocks[at - 1].tag is None else ""
            lines.append(f"{gap}{escape(block.text)}\n")
        elif block.children:
            inner = _blocks(block.children)
            lines.append(f"[{block.tag}]{escape(block.text)}\n{inner}[/{block.tag}]\n")
        else:
            lines.append(_pair(block.tag, block.text) + "\n")
    return "".join(lines)
