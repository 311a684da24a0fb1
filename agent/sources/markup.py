"""From Markdown to blocks: a walk over pulldown-cmark's events."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import pyromark
import regex
from pyromark import Options

from agent.config import HldpConfig
from agent.errors import InputError
from agent.hldp import HEADINGS, Block, Tag, toggle
from agent.sources.elements import FOLDS, pipe_tables, without_elements
from agent.sources.literals import protect
from agent.sources.marks import apply_stray_marks, hide, show
from agent.sources.shapes import (
    MAX_NESTING,
    STRUCK,
    UNTITLED,
    link,
    list_item,
    prose,
    table,
    without_struck,
)

MAX_DEPTH = 200
_PARSER = pyromark.Markdown(
    options=Options.ENABLE_TABLES
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)
_CONTAINERS = {"Item", "BlockQuote", "FootnoteDefinition"}
_LEAVES = {"Paragraph", "Heading", "CodeBlock", "HtmlBlock", "List", "Table"}
_ICON = regex.compile(r"^(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f)\X\s*")
_STRIKE_TAG = re.compile(r"</?(?:s|del|strike)(?:\s[^<>]*)?>", re.I)
_NUMBER = re.compile(rb"[ \t>]*(\d+)[.)]")
_PICTURE = re.compile(r".*\.(?:png|jpe?g|gif|webp|svg|heic)", re.I)


@dataclass(slots=True)
class _Container:
    kind: str
    detail: Any = None
    blocks: list[Block] = field(default_factory=list)
    number: str = ""
    last_item: tuple[int, int] = (-1, 0)
    """The number of the latest item in it, as typed and as shown."""


class _Walk:
    def __init__(self, rules: HldpConfig, exported: bool) -> None:
        self.rules, self.exported = rules, exported
        self.open = [_Container("")]
        self.text: list[str] = []
        self.links: list[tuple[int, str]] = []
        self.rows: list[list[str]] = []
        self.in_title = False
        self.struck: list[int] = []
        self.caption: str | None = None

    def feed(self, markdown: str, inside_html: bool = False) -> None:
        events: Any = _PARSER.events_with_range(markdown)
        source = markdown.encode()
        for event, place in events:
            if isinstance(event, str):
                self.text.append("\n")
                continue
            [(kind, value)] = event.items()
            if kind in ("Text", "Html"):
                self.text.append(value)
            elif kind in ("Start", "End"):
                [(name, detail)] = [(value, None)] if isinstance(value, str) else value.items()
                if kind == "Start" and name == "Item":
                    number = self._number(source, place["start"])
                    self._start(name, detail)
                    self.open[-1].number = number
                elif kind == "Start":
                    self._start(name, detail)
                elif name == "HtmlBlock" and not inside_html:
                    self._html(self._source())
                else:
                    self._end(name, detail)
            else:
                self._inline(kind, value)

    def _number(self, source: bytes, at: int) -> str:
        """As typed, except that a list of `1.` after `1.` counts up, as Markdown shows it."""
        typed, holder = _NUMBER.match(source, at), self.open[-1]
        if not typed:
            return ""
        number, (last_typed, last_shown) = int(typed[1]), holder.last_item
        holder.last_item = number, last_shown + 1 if last_typed == number <= 1 else number
        return str(holder.last_item[1]).zfill(len(typed[1]))

    def _inline(self, kind: str, value: Any) -> None:
        if kind == "TaskListMarker":
            self.open[-1].detail = value
        elif kind == "InlineHtml":
            if FOLDS.fullmatch(value):
                self._paragraph()
                self._html(value)
            elif _STRIKE_TAG.fullmatch(value):
                self.text.append("~~")
            else:  # Within a sentence, a script is an example of one.
                is_example = value.lower().startswith(("<script", "<style"))
                self.text.append(value if is_example else without_elements(value))
        elif kind == "Code":
            self.text.append(hide(value))
        else:
            form = {"InlineMath": "${}$", "DisplayMath": "$${}$$", "FootnoteReference": "[{}]"}
            self.text.append(form.get(kind, "{}").format(hide(value)))

    def _start(self, name: str, detail: Any) -> None:
        if name in ("Link", "Image"):
            self.links.append((len(self.text), show(detail["dest_url"])))
        elif name == "Strikethrough":
            self.struck.append(len(self.text))
        elif name in ("TableHead", "TableRow"):
            self.rows.append([])
        elif name in _CONTAINERS or name in _LEAVES:
            self._paragraph()  # A tight list's item holds its text without a paragraph.
            is_first = len(self.open) == 1 and not self.open[0].blocks
            self.in_title = is_first and name == "Heading" and detail["level"] == "H1"
            if name == "List":
                self.open[-1].last_item = (-1, 0)
            if self.exported and detail == "Indented":  # Notion indents a paragraph's children.
                self._push("indent")
            if name in _CONTAINERS:
                self._push(name, detail)

    def _end(self, name: str, detail: Any) -> None:
        blocks = self.open[-1].blocks
        if name in ("Link", "Image"):
            start, url = self.links.pop()
            label = "".join(self.text[start:])
            if name == "Image":
                self.text[start:] = [self._alt(label, url)]
            elif not self.in_title:
                adds_nothing = link(show(label), url) == show(label)
                self.text[start:] = [label if adds_nothing else link(label, url)]
        elif name == "Strikethrough":
            self.text[self.struck.pop() :] = [STRUCK]
        elif name in ("Paragraph", "HtmlBlock"):
            self._paragraph()
        elif name == "Heading":
            blocks.append(Block(HEADINGS[min(int(detail[1]), 3) - 1], self._take()))
        elif name == "CodeBlock":
            if self.open[-1].kind == "indent" and self.open[-1].detail is None:
                self.open[-1].detail = "read"
                self.feed(self._source())
                while self._pop() != "indent":
                    pass
            else:
                blocks.append(Block(Tag.CODE_BLOCK, show(self._source())))
        elif name == "TableCell":
            self.rows[-1].append(self._take())
        elif name == "Table":
            blocks.append(table(self.rows, header=True))
            self.rows = []
        elif name in _CONTAINERS:
            self._paragraph()
            while self._pop() != name:  # An <aside> left open ends with what holds it.
                pass

    def _alt(self, label: str, url: str) -> str:
        """An export gives an image its file name, or its caption and then the caption again."""
        if show(label) in (UNTITLED, url, unquote(url)) or _PICTURE.fullmatch(show(label)):
            return ""
        self.caption = show(label).strip()
        return label

    def _source(self) -> str:
        text, self.text = "".join(self.text), []
        return text

    def _take(self) -> str:
        return prose(show(without_struck(apply_stray_marks(self._source()))))

    def _paragraph(self) -> None:
        if self.text and (text := self._take().strip()):
            blocks = self.open[-1].blocks
            if not (text == self.caption and blocks and blocks[-1].text == text):
                blocks.append(Block(None, text))

    def _push(self, kind: str, detail: Any = None) -> None:
        if len(self.open) > MAX_DEPTH:
            raise InputError(f"lists or quotes nest over {MAX_DEPTH} deep. Flatten them.")
        self.open.append(_Container(kind, detail))

    def _pop(self) -> str:
        top = self.open.pop()
        text, rest = "", top.blocks
        if top.kind == "aside" and rest and rest[0].tag is None:
            rest[:1] = filter(lambda block: block.text, [Block(None, _ICON.sub("", rest[0].text))])
        if rest and rest[0].tag is None and not rest[0].text.startswith("| "):
            text, rest = rest[0].text, rest[1:]
        if top.kind == "Item" and len(self.open) > MAX_NESTING:
            blocks = [*list_item(text, (), self.rules, top.detail, top.number), *rest]
        elif len(self.open) > MAX_NESTING or top.kind == "indent":
            blocks = [Block(None, text), *rest]
        elif top.kind == "Item":
            blocks = list_item(text, rest, self.rules, top.detail, top.number)
        elif top.kind == "details":
            blocks = toggle(text, rest, self.rules)
        elif top.kind == "FootnoteDefinition":
            blocks = [Block(None, f"[{top.detail}] {text}"), *rest]
        else:
            is_quote = top.kind == "BlockQuote" and not top.detail
            blocks = [Block(Tag.QUOTE if is_quote else Tag.CALLOUT, text, rest)]
        self.open[-1].blocks += blocks
        return top.kind

    def _html(self, source: str) -> None:
        """<aside> and <details> open containers. The text between elements is Markdown."""
        parts = FOLDS.split(pipe_tables(source))
        for at in range(0, len(parts), 3):
            lines = without_elements(parts[at]).split("\n")
            self.feed("\n".join(map(str.strip, lines)), inside_html=True)
            if at + 1 < len(parts):
                closing, name = parts[at + 1 : at + 3]
                if not closing:
                    self._push(name)
                elif self.open[-1].kind == name:
                    self._pop()

    def finish(self) -> list[Block]:
        while len(self.open) > 1:
            self._pop()
        return self.open[0].blocks


def markdown_blocks(markdown: str, rules: HldpConfig, exported: bool = False) -> list[Block]:
    """`exported` says that Notion wrote the text."""
    walk = _Walk(rules, exported)
    walk.feed(protect(markdown, exported))
    return walk.finish()
