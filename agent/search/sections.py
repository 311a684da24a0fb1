"""A page as sections: whole sentences under one heading, short enough to quote as an answer."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from agent.hldp import HEADINGS, Block, Page, Tag, pipe_cells
from agent.words import sentences, units, without_addresses

SIZE = 600
LIST_SIZE = 750
"""A list may run over, since half of the steps is worse than a long answer."""
_MARKED = re.compile(r"\d{1,9}\. ")
_NUMBERED_HEADING = re.compile(r"(?i)\W*(?:step )?\d\d?[.):、] ?\D|第.{1,2}步")
_ENDINGS = (*".!?;,。！？；，", '."', ".”")
_REFERS_BACK = re.compile(
    r"(?i)(?:he|she|it|they|his|her|its|their|this|that|these|those|but|however|only|except|unless"
    r"|otherwise|so|note|important|n\.?b)\b|[他她它这那其但]|不过|否则|注意|しかし|ただし"
)


@dataclass(frozen=True, slots=True)
class Section:
    heading: str
    text: str


@dataclass
class _Group:
    """What belongs together: a paragraph, or a list, table or code with its lead-in."""

    kind: str
    lead: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lead + self.parts)


def size(text: str) -> int:
    """Addresses take no time to read. A Chinese character says as much as two or three letters."""
    return (len(shown := without_addresses(text)) + len(shown.encode())) // 2


def with_short_addresses(text: str) -> str:
    """The host and the first folder tell what a link is. The rest is noise to a search."""
    return re.sub(r"https?://(?:www\.)?([^\s/)]{1,60}(?:/[a-z-]{1,20}\b)?)[^\s)]*", r"\1", text)


def sections_of(page: Page) -> list[Section]:
    properties = [f"{name}: {value}" for name, value in page.properties]
    found = [Section("", text) for text in _packed([page.title], properties)]
    steps: dict[tuple[str, ...], list[str]] = {}
    for path, blocks in _by_heading(page.blocks):
        found += _sections(" > ".join(path), _groups(blocks))
        if path and _NUMBERED_HEADING.match(path[-1]):
            steps.setdefault(path[:-1], []).append(path[-1])
    if properties and found[1:] and not found[1].heading:  # A row's text goes with its cells.
        joined = f"{found[0].text}\n{found[1].text}"
        found[:2] = [Section("", joined)] if size(joined) <= SIZE else found[:2]
    for path, headings in steps.items():
        if len(headings) > 1:
            outline = _outline(_Group("list", [], headings))
            found.append(Section(" > ".join(path), outline))
    # A page that is only a few words is those words.
    return [section for section in found if not _says_nothing(section)] or found


def _flat(blocks: Sequence[Block]) -> Iterator[Block]:
    """Only a list item keeps its children."""
    for block in blocks:
        if block.tag is Tag.LIST_ITEM:
            yield block
            continue
        if block.tag is Tag.CODE_BLOCK or block.tag in HEADINGS:
            yield block
        else:
            yield from (Block(None, text) for text in block.text.split("\n\n") if text.strip())
        yield from _flat(block.children)


def _by_heading(nested: Sequence[Block]) -> Iterator[tuple[tuple[str, ...], list[Block]]]:
    blocks = list(_flat(nested))
    path: dict[int, str] = {}
    body: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        # Once bullets have served as headings, one may also come straight after a list.
        in_list = bool(body) and body[-1].tag is Tag.LIST_ITEM and len(HEADINGS) not in path
        level = _heading_level(block, following, in_list)
        if level is None:
            body.append(block)
            continue
        yield tuple(path.values()), body
        path = {depth: text for depth, text in path.items() if depth < level}
        path[level], body = " ".join(without_addresses(block.text).split())[:200].strip(":："), []
        # A heading with nothing under it is often a sentence set in large type.
        if following is None or following.tag in HEADINGS[: level + 1]:
            body = [Block(None, block.text)]
    # An export ends a page with the titles of those below it.
    end = max((at for at, b in enumerate(body, 1) if b.tag or not _is_title(b.text)), default=0)
    yield (
        tuple(path.values()),
        body[:end] if end and body[end - 1].text.endswith(_ENDINGS) else body,
    )


def _heading_level(block: Block, following: Block | None, in_list: bool) -> int | None:
    """A line in capitals is a heading too, and so is a toggle: a short bullet over a paragraph."""
    if block.tag in HEADINGS:
        return HEADINGS.index(block.tag)
    text = block.text
    if not following or block.children or block.tag is Tag.CODE_BLOCK or size(text) > 60:
        return None
    if block.tag is None:
        return len(HEADINGS) if text.isupper() and " " in text and "|" not in text else None
    is_toggle = following.tag is None and not in_list and not re.match(r"\[|\d+\. .*[^:]$", text)
    return len(HEADINGS) + text.endswith(":") if is_toggle and _is_label(text) else None


def _says_nothing(section: Section) -> bool:
    """A lead-in, a caption or the title of a page below, with no figure or address in it."""
    lines = section.text.split("\n")
    if any(map(str.isdigit, section.text)) or without_addresses(section.text) != section.text:
        return False
    if section.heading and not section.heading.endswith(section.text):
        return all(line.endswith((":", "：")) for line in lines)
    return all(map(_is_title, lines))


def _is_title(line: str) -> bool:
    return _is_label(line) and len(units(line)) <= 4 and not re.search(r"^- |: |：.|\d|://", line)


def _is_label(text: str) -> bool:
    return size(text) <= 60 and "\n" not in text and not text.endswith(_ENDINGS)


def _item(block: Block, depth: int = 0) -> Iterator[str]:
    bullet = "" if block.tag is not Tag.LIST_ITEM or _MARKED.match(block.text) else "- "
    text = block.text if block.tag is Tag.CODE_BLOCK else " ".join(block.text.split())
    if text:
        yield "  " * depth + bullet + text
    for child in block.children:
        yield from _item(child, depth + 1)


def _groups(blocks: Sequence[Block]) -> list[_Group]:
    groups: list[_Group] = []
    for at, block in enumerate(blocks):
        kind, parts = "text", [block.text]
        if block.tag is Tag.LIST_ITEM:
            kind, parts = "list", ["\n".join(_item(block))]
        elif block.tag is Tag.CODE_BLOCK:
            kind, parts = "code", block.text.split("\n")
        elif is_table(block):
            kind, parts = "table", block.text.split("\n")
        last = groups[-1] if groups else None
        if kind == "list" and (start := _interrupted_list(groups, block.text)) is not None:
            groups[start].parts[-1] += "".join(f"\n{each.text}" for each in groups[start + 1 :])
            groups[start].parts += parts
            del groups[start + 1 :]
        elif last and last.kind == kind == "list":
            last.parts += parts
        elif last and last.kind == "list" and _is_in_list(blocks, at):
            last.parts.append(f"- {block.text}")
        elif last and last.kind == "text" and _leads_in(last, kind, block.text):
            groups[-1] = _Group(kind, last.lead + last.parts, parts)
        else:
            groups.append(_Group(kind, [], parts))
    return groups


def _interrupted_list(groups: Sequence[_Group], item: str) -> int | None:
    """Where the list is that a numbered item goes on with, after a note or a command."""
    if not _MARKED.match(item):
        return None
    before = f"{int(item.partition('.')[0]) - 1}. "
    for at in reversed(range(max(0, len(groups) - 5), len(groups))):
        numbered = (part for part in reversed(groups[at].parts) if _MARKED.match(part))
        if groups[at].kind == "list" and (last := next(numbered, None)):
            return at if last.startswith(before) else None
    return None


def _is_in_list(blocks: Sequence[Block], at: int) -> bool:
    """A link to a page below, set between the items of a list, is one of them."""
    for block in blocks[at : at + 4]:
        if block.tag is Tag.LIST_ITEM:
            return not _MARKED.match(block.text)
        if block.tag or not _is_label(block.text) or block.text.endswith((":", "：")):
            break
    return False


def _leads_in(group: _Group, kind: str, text: str) -> bool:
    last = group.parts[-1]
    if size(group.text) > SIZE // 2:
        return False
    asks = last.endswith((":", "：", "?", "？"))
    return asks or kind != "text" or (_is_label(last) and not _is_label(text))


def _sections(heading: str, groups: Sequence[_Group]) -> Iterator[Section]:
    waiting = ""
    for at, group in enumerate(groups):
        if at == len(groups) - 1 and waiting and group.kind == "text" and group.text[-1] in ":：":
            break
        # What qualifies the paragraph before it, or is only its address, stays with it.
        attached = _REFERS_BACK.match(group.text) or size(group.text) < 60
        room = LIST_SIZE if attached else SIZE
        if group.kind != "table" and size(f"{waiting}\n{group.text}") <= room:
            waiting = f"{waiting}\n{group.text}".lstrip("\n")
            continue
        if waiting:
            yield Section(heading, waiting)
        if at and not group.lead and groups[at - 1].kind == "text":
            last = sentences(groups[at - 1].parts[-1])[-1:]
            if (attached or group.kind != "text") and size("".join(last)) <= SIZE // 3:
                group = _Group(group.kind, last, group.parts)
        waiting = ""
        if group.kind == "table":
            yield from _table(heading, group)
        elif size(group.text) <= (SIZE if group.kind == "text" else LIST_SIZE):
            waiting = group.text
        elif group.kind == "text":
            *whole, waiting = _paragraph(group.text)
            yield from (Section(heading, text) for text in whole)
        else:
            if group.kind == "list" and len(group.parts) > 2:
                yield Section(heading, _outline(group))
            yield from (Section(heading, text) for text in _packed(group.lead, group.parts))
    if waiting:
        yield Section(heading, waiting)


def _paragraph(text: str) -> list[str]:
    """In even pieces. One that opens with "she" or "but" repeats the sentence before."""
    if (whole := size(text)) <= SIZE:
        return [text]
    target, pieces = whole / -(-whole // SIZE) + 60, [[""]]
    for sentence in (part for s in sentences(text) for part in _wrapped(s)):
        piece = pieces[-1]
        if piece[-1] and size(" ".join([*piece, sentence])) > target:
            refers = _REFERS_BACK.match(sentence) and size(piece[-1] + sentence) <= LIST_SIZE
            pieces.append(piece[-1:] if refers else [])
        pieces[-1].append(sentence)
    return [re.sub(r"(?<=[。！？]) ", "", " ".join(piece).strip()) for piece in pieces]


def _wrapped(sentence: str) -> list[str]:
    return [sentence] if size(sentence) <= 2 * SIZE else textwrap.wrap(sentence, SIZE)


def _packed(lead: Sequence[str], parts: Sequence[str]) -> Iterator[str]:
    """As many parts as fit, each time under the lead-in."""
    lead = [line[:SIZE] for line in lead]
    lines: list[str] = []
    for part in (piece for whole in parts for piece in _paragraph(whole)):
        if lines and size("\n".join([*lead, *lines, part])) > SIZE:
            yield "\n".join([*lead, *lines])
            lines = []
        lines.append(part)
    if lines:
        yield "\n".join([*lead, *lines])


def _outline(group: _Group) -> str:
    """Every item, by its first sentence or else by its label, as far as they fit."""

    def opening(item: str) -> str:
        marker = re.match(r"- |\d+\. |", item)
        start = marker.end() if marker else 0
        return item[:start] + "".join(sentences(item[start : start + 2 * SIZE])[:1])

    def label(item: str) -> str:
        return re.split(r"(?<=:) |(?<=：)", opening(item), maxsplit=1)[0]

    lead = sentences(" ".join(group.lead))[-1:]
    for shorten in (opening, label):
        shown = [(short := shorten(item)) + " …" * (short != item) for item in group.parts[:40]]
        if size(text := "\n".join(lead + shown)) <= LIST_SIZE and len(shown) == len(group.parts):
            return text
    while len(shown) > 1 and size("\n".join(lead + shown)) > LIST_SIZE:
        shown.pop()
    return "\n".join([*lead, *shown, f"… and {len(group.parts) - len(shown)} more"])


def is_outline(text: str) -> bool:
    return " …\n" in text or text.endswith(" …")


def is_table(block: Block) -> bool:
    return block.tag is None and block.text.startswith("|") and block.text.endswith("|")


def table_cells(lines: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """A pipe table's header, which is empty if it has none, and its other rows."""
    rows = [[cell.replace("\\|", "|") for cell in pipe_cells(line)] for line in lines]
    headed = len(rows) > 2 and all(set(cell) <= set("-:") for cell in rows[1])
    return (rows[0], rows[2:]) if headed else ([], rows)


def _table(heading: str, group: _Group) -> Iterator[Section]:
    """Each row under its header."""
    header, rows = table_cells(group.parts)
    named = (zip_longest(header, row, fillvalue="") for row in rows)
    lines = ["; ".join(f"{n}: {cell}" if n else cell for n, cell in row if cell) for row in named]
    lines = list(filter(None, lines))
    if group.lead:
        yield Section(heading, "\n".join(group.lead))
    if len(lines) > 1 and size(whole := "\n".join(lines)) <= LIST_SIZE:
        yield Section(heading, whole)
    yield from (Section(heading, text) for line in lines for text in _paragraph(line))
