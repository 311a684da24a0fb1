"""A page. Construction tidies white space, so that every page has exactly one written form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agent.hldp.tags import Tag

SCHEME = "HLDP://"
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_BLANK_LINES = re.compile(r"\n\s*\n")


def one_line(text: str) -> str:
    return " ".join(text.split())


def page_path(titles: Iterable[str]) -> str:
    """The path for a page's ancestry, root first and the page itself last."""
    return SCHEME + "/".join(one_line(title).replace("/", "／") for title in titles)


def pipe_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def pipe_cells(row: str) -> list[str]:
    """The cells of a table's row, still escaped."""
    inner = row.strip().removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in _CELL_BORDER.split(inner)]


@dataclass(slots=True)
class Block:
    """Text under a tag, then the blocks nested in it. With no tag: a paragraph or a pipe table."""

    tag: Tag | None
    text: str = ""
    children: Sequence["Block"] = ()

    def __post_init__(self) -> None:
        text = self.text.replace("\r\n", "\n").replace("\r", "\n")
        self.text = text.strip("\n") if self.tag is Tag.CODE_BLOCK else text.strip()
        if self.children:
            # Written out, paragraphs before the first nested tag are the block's own text.
            children = _tidy(self.children)
            lead = next((at for at, child in enumerate(children) if child.tag), len(children))
            texts = [self.text, *(child.text for child in children[:lead])]
            self.text, self.children = "\n\n".join(filter(None, texts)), children[lead:]
        self.children = tuple(self.children)

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


def _tidy(blocks: Iterable[Block]) -> tuple[Block, ...]:
    """Drop empty blocks, and give each paragraph a block of its own."""
    tidied: list[Block] = []
    for block in blocks:
        if block.tag is None and (block.children or "\n" in block.text):
            tidied += [Block(None, text) for text in _BLANK_LINES.split(block.text) if text]
            tidied += block.children
        elif block.text or block.children:
            tidied.append(block)
    return tuple(tidied)


@dataclass(slots=True)
class Page:
    path: str
    title: str
    blocks: Sequence[Block] = ()
    properties: Sequence[tuple[str, str]] = ()
    persona: str = ""
    high_quality: bool = False

    def __post_init__(self) -> None:
        self.path, self.title, self.persona = map(one_line, (self.path, self.title, self.persona))
        self.blocks = _tidy(self.blocks)
        # A name ends at the first colon that a space follows, so its own are set full-width.
        lines = [(one_line(n).replace(": ", "： "), one_line(v)) for n, v in self.properties]
        self.properties = tuple((name or "Property", value) for name, value in lines if value)

    def walk(self) -> Iterator[Block]:
        """Every block, in reading order."""
        for block in self.blocks:
            yield from block.walk()
