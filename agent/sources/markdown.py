"""From a user's file, Markdown or HLDP, to a page."""

import re
from collections.abc import Collection, Sequence

from agent.config import HldpConfig
from agent.hldp import Block, Page, Tag, interpret, one_line, page_path, parse
from agent.hldp.page import SCHEME
from agent.sources.files import HLDP, split_front_matter, split_suffix
from agent.sources.ids import TARGET_END
from agent.sources.markup import markdown_blocks
from agent.sources.shapes import prose
from agent.sources.tree import name_and_id

_TITLE = re.compile(r"\s*+#(?: .*+)?\n++")
_PROPERTY = re.compile(r"([^\s:|][^:\n]{0,79}): ( *+\S.*)")
_LIST_ITEM = re.compile(r"[-*•>] |\d+\. ")
_BODY = re.compile(r"#+ |```|<aside>")
_GAPS_IN_A_VALUE = 20
# An export follows a relation with its target, and gives a file as its relative path.
_TARGET = re.compile(
    rf" \((?:(?!\w+://)\S*?{TARGET_END}|https://(?:www|app)\.notion\.(?:so|com)/[^\s()]*+\))"
)
_FOLDERS = re.compile(r"(?<!\S)(?!\(?\w+://)\S*%20[0-9a-f]{32}/")
_MARKS = re.compile(r"[*~`\[]")


def file_page(
    file: str,
    text: str,
    above: Sequence[str],
    rules: HldpConfig,
    is_row: bool = False,
    columns: Collection[str] = (),
) -> Page:
    """`above` holds its ancestors' titles. If it is a row, `columns` names its database's."""
    name, id = name_and_id(file)
    fields, text = split_front_matter(text)
    name = next((value for key, value in fields if key.lower() == "title" and value), name)
    if split_suffix(file)[1] == HLDP:
        page = parse(text, title=name)
        page.path = page.path or page_path([*above, page.title])
        return page

    meaningful = _meaningful_names(rules)
    properties = [field for field in fields if field[0].casefold() in meaningful]
    if is_row:
        stated, text = split_properties(text, {*meaningful, *map(str.casefold, columns)})
        properties += [(key, property_value(value, rules)) for key, value in stated]
    blocks = markdown_blocks(text, rules, exported=bool(id))
    at = int(len(blocks) > 1 and blocks[0].text.startswith(SCHEME))
    if blocks and blocks[at].tag is Tag.HEADING_1:
        name = blocks.pop(at).text or name
        if blocks and not is_row and (stated := _page_properties(blocks[0])):
            properties += stated
            del blocks[0]
    return interpret(Page(page_path([*above, name]), name, blocks, properties), rules)


def _meaningful_names(rules: HldpConfig) -> set[str]:
    names = [
        *rules.persona_properties,
        *rules.quality_properties,
        *rules.cognitive_jump_properties,
        *rules.causal_chain_properties,
    ]
    return set(map(str.casefold, names))


def split_properties(text: str, known: Collection[str]) -> tuple[list[tuple[str, str]], str]:
    """A row's `Name: value` lines, and its text without them. `known` names are in lower case.

    They are no Markdown: a value may hold a list or blank lines, and a name may start with `#`.
    """
    title = _TITLE.match(text)
    paragraphs = text[title.end() :].split("\n\n", _GAPS_IN_A_VALUE) if title else [""]

    def name_in(line: str) -> str | None:
        match = _PROPERTY.fullmatch(line)
        is_name = match and (match[1].casefold() in known or not _LIST_ITEM.match(line))
        return match[1] if match and is_name else None

    if not title or not name_in(paragraphs[0].partition("\n")[0]):
        return [], text
    end, missing = 1, set(known)
    for at, paragraph in enumerate(paragraphs[:_GAPS_IN_A_VALUE]):
        names = [(name_in(line) or "").casefold() for line in paragraph.split("\n")]
        if at and _BODY.match(paragraph) and names[0] not in missing:
            break
        if at == 0 or missing.intersection(names[1:]):  # A column follows the rest of a value.
            end = at + 1
            missing.difference_update(names)
    found: list[list[str]] = []
    for line in "\n".join(paragraphs[:end]).split("\n"):
        if name := name_in(line):
            found.append([name, line[len(name) + 2 :]])
        else:
            found[-1].append(line)
    stated = [(name, " ".join(value)) for name, *value in found]
    return stated, title[0] + "\n\n".join(paragraphs[end:])


def property_value(value: str, rules: HldpConfig) -> str:
    value = _without_targets(one_line(value))
    if not _MARKS.search(value):
        return prose(value)
    # A word before it keeps the value from opening a list or a heading.
    return markdown_blocks(f"x {value}", rules, exported=True)[0].text[1:].strip()


def _page_properties(block: Block) -> list[tuple[str, str]]:
    """Outside a database, every line under the title has to be one, and a sentence is none."""
    matches = [_PROPERTY.fullmatch(line) for line in block.text.split("\n")]
    is_sentence = len(matches) == 1 and (len(block.text) > 80 or block.text[-1:] in ".!?。")
    if block.tag or is_sentence or not all(matches):
        return []
    return [(match[1], _without_targets(match[2])) for match in matches if match]


def _without_targets(value: str) -> str:
    return _FOLDERS.sub("", _TARGET.sub("", value))
