"""From a user's file, Markdown or HLDP, to a page."""

import re
from collections.abc import Sequence

from agent.config import HldpConfig
from agent.hldp import Block, Page, Tag, interpret, page_path, parse
from agent.hldp.page import SCHEME
from agent.sources.files import HLDP, split_front_matter, split_suffix
from agent.sources.markup import markdown_blocks
from agent.sources.tree import name_and_id

_PROPERTY = re.compile(r"([^\s:|][^:\n]{0,79}):(?: (.*))?")
# An export follows a relation with its target, and gives a file as its relative path.
_TARGET = re.compile(r" ?\((?:[^\s()]|\([^\s()]*\))*?[0-9a-f]{32}[^\s()]*\)")
_FOLDERS = re.compile(r"(?<!\S)(?!\w+://)\S*%20[0-9a-f]{32}/")


def file_page(
    file: str, text: str, above: Sequence[str], rules: HldpConfig, is_row: bool = False
) -> Page:
    """`above` holds the titles of the file's ancestors. `is_row` says that it is in a database."""
    name, id = name_and_id(file)
    fields, text = split_front_matter(text)
    name = next((value for key, value in fields if key.lower() == "title" and value), name)
    if split_suffix(file)[1] == HLDP:
        page = parse(text, title=name)
        page.path = page.path or page_path([*above, page.title])
        return page

    blocks = markdown_blocks(text, rules, exported=bool(id))
    at = int(len(blocks) > 1 and blocks[0].text.startswith(SCHEME))
    properties = [field for field in fields if _has_meaning(field[0], rules)]
    if blocks and blocks[at].tag is Tag.HEADING_1:
        name = blocks.pop(at).text or name
        if blocks and (stated := _properties(blocks[0], is_row)):
            properties += stated
            del blocks[0]
    return interpret(Page(page_path([*above, name]), name, blocks, properties), rules)


def _has_meaning(name: str, rules: HldpConfig) -> bool:
    names = [
        *rules.persona_properties,
        *rules.quality_properties,
        *rules.cognitive_jump_properties,
        *rules.causal_chain_properties,
    ]
    return name.casefold() in map(str.casefold, names)


def _properties(block: Block, is_row: bool) -> list[tuple[str, str]]:
    """The `Name: value` lines under a title. Outside a database, a sentence is not one."""
    lines = block.text.split("\n")
    matches = [_PROPERTY.fullmatch(line) for line in lines]
    if block.tag or not matches[0] or not matches[0][2]:
        return []
    is_sentence = len(lines) == 1 and (len(block.text) > 80 or block.text[-1] in ".!?。")
    if not is_row and (is_sentence or not all(match and match[2] for match in matches)):
        return []
    found: list[list[str]] = []
    for line, match in zip(lines, matches, strict=True):
        if match and match[2]:
            found.append([match[1], match[2]])
        else:
            found[-1].append(line)
    return [(name, _without_targets(" ".join(value))) for name, *value in found]


def _without_targets(value: str) -> str:
    return _FOLDERS.sub("", _TARGET.sub("", value))
