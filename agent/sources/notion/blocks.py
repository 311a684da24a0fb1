"""From Notion's blocks to ours."""

from collections.abc import Iterable
from itertools import groupby

from agent.config import HldpConfig
from agent.hldp import HEADINGS, Block, Tag, toggle
from agent.sources.ids import plain_id
from agent.sources.notion.values import MALFORMED, Json, Names, date_text, rich_text
from agent.sources.shapes import MAX_NESTING, UNTITLED, link, list_item, table, writable

_WRAPPERS = {
    "breadcrumb", "column", "column_list", "divider", "synced_block", "tab", "table_of_contents",
}  # fmt: skip
_ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_MEDIA = {"audio", "bookmark", "embed", "file", "image", "link_preview", "pdf", "video"}


def convert_blocks(
    blocks: list[Json], names: Names, rules: HldpConfig, problems: list[str]
) -> list[Block]:
    """Works from the innermost blocks outwards, so that no depth overflows the stack."""
    order = [(block, 0) for block in blocks]
    _number(blocks)
    for block, depth in order:
        if block.get("type") != "table":
            _number(block.get("children", ()))
            order += [(child, depth + 1) for child in block.get("children", ())]
    done: dict[int, list[Block]] = {}
    for block, depth in reversed(order):
        inner = [b for child in block.get("children", ()) for b in done.pop(id(child), ())]
        held, after = (inner, []) if depth < MAX_NESTING else ([], inner)
        try:
            done[id(block)] = _convert(block, held, names, rules, problems) + after
        except MALFORMED:
            problems.append(f"unreadable block ({block.get('type', 'no type')})")
            done[id(block)] = inner
        if done[id(block)] and "part" in block:
            done[id(block)].insert(0, Block(Tag.HEADING_3, block["part"]))
    return [converted for block in blocks for converted in done[id(block)]]


def _number(siblings: Iterable[Json]) -> None:
    """Notion numbers each unbroken run of items, and states only the start and the style."""
    for kind, run in groupby(siblings, key=lambda block: block.get("type")):
        count, style = 0, "numbers"
        for block in run if kind == "numbered_list_item" else ():
            value = block.get("numbered_list_item") or {}
            count = value.get("list_start_index") or count + 1
            style = value.get("list_format") or style
            block["number"] = _numeral(count, style)


def _numeral(count: int, style: str) -> str:
    text = ""
    if style == "letters":
        while count:
            count, letter = divmod(count - 1, 26)
            text = chr(ord("a") + letter) + text
    elif style == "roman" and count < 400:
        for worth, digits in _ROMAN.items():
            times, count = divmod(count, worth)
            text += digits * times
    return text or str(count)


def _convert(
    block: Json, inner: list[Block], names: Names, rules: HldpConfig, problems: list[str]
) -> list[Block]:
    kind = block["type"]
    if kind in _WRAPPERS:
        return inner
    value = block.get(kind) or {}
    text = rich_text(value.get("rich_text"), names, links=kind != "code")
    match kind:
        case "paragraph" | "template":
            pass
        case "heading_1" | "heading_2" | "heading_3" | "heading_4":
            return [Block(HEADINGS[min(int(kind[-1]), 3) - 1], text), *inner]
        case "bulleted_list_item" | "numbered_list_item" | "to_do":
            return list_item(text, inner, rules, value.get("checked"), block.get("number", ""))
        case "toggle":
            return toggle(text, inner, rules)
        case "quote":
            return [Block(Tag.QUOTE, text, inner)]
        case "callout":
            return [Block(Tag.CALLOUT, text, inner)]
        case "code":
            caption = rich_text(value.get("caption"), names)
            return [Block(Tag.CODE_BLOCK, text), Block(None, caption)]
        case "equation":
            text = f"$${value['expression']}$$" if value["expression"] else ""
        case "table":
            rows = [_cells(row, names) for row in block.get("children", ()) if "table_row" in row]
            return [table(rows, header=bool(value.get("has_column_header")))]
        case "table_row":
            return [table([_cells(block, names)], header=False)]
        case "child_page" | "child_database":
            given = value["title"] or UNTITLED
            text = names(kind.removeprefix("child_"), plain_id(block["id"]), given)
        case "link_to_page":
            if (target := value["type"].removesuffix("_id")) != "comment":
                text = names(target, plain_id(value[value["type"]]), None)
        case "meeting_notes" | "transcription":
            when = value.get("calendar_event") or value.get("recording") or {}
            date = date_text({"start": when.get("start_time"), "end": when.get("end_time")})
            heading = Block(Tag.HEADING_2, rich_text(value.get("title"), names))
            return [heading, Block(None, date and f"Date: {date}"), *inner]
        case _ if kind in _MEDIA:
            label = rich_text(value.get("caption"), names) or value.get("name") or ""
            address = value.get("url") or value.get("external", {}).get("url")
            text = label if kind == "image" else link(label, address)
        case _:
            problems.append(f"unknown block ({value.get('block_type', kind)})")
    return [Block(None, writable(text)), *inner]


def _cells(row: Json, names: Names) -> list[str]:
    return [rich_text(cell, names) for cell in row["table_row"]["cells"]]
