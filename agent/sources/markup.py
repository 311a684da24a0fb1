"""From Markdown to blocks: a walk over pulldown-cmark's events."""

import html
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import pyromark
from pyromark import Options

from agent.config import HldpConfig
from agent.errors import InputError
from agent.hldp import HEADINGS, Block, Tag, toggle
from agent.sources.shapes import MAX_NESTING, UNTITLED, link, list_item, prose, table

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
# Only HTML's own elements are markup: `<name>` and `List<String>` are text.
_ELEMENT = re.compile(
    r"</?(a|abbr|b|big|blockquote|br|caption|center|cite|code|col|colgroup|dd|del|div|dl|dt|em"
    r"|figcaption|figure|font|h[1-6]|hr|i|iframe|img|ins|kbd|li|mark|ol|p|picture|pre|s|section"
    r"|small|source|span|strong|sub|summary|sup|table|tbody|td|tfoot|th|thead|tr|u|ul|video"
    r"|BR)(?:\s[^<>]*)?/?>"
)
_BREAKS = re.compile(r"br|BR|p|div|li|h\d|d[dt]|tr|summary|figcaption")
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)", re.S)
_FOLDS = re.compile(r"<(/?)(aside|details)\b[^<>]*>")
_HTML_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)", re.S)
_ICON = re.compile(r"^[\s\u200d\ufe0f\u203c\u2049\u2139\u2300-\u2bff\U0001f000-\U0001faff]+")
# Notion closes bold after a space or Chinese punctuation, where CommonMark sees no emphasis.
_STRAY_STARS = re.compile(r"(?<![\d*])\*{2,}|\*{2,}(?![\d*])")
_PAGE_TARGET = re.compile(r"\]\((?!\w+://)[^\s\]]{0,4000}?%20[0-9a-f]{32}(?:_all)?\.(?:md|csv)\)")
_TABLE = re.compile(r"\| --- \|\n(?: *\| (?:.*\n){0,50}?.* \|(?:\n|\Z))+")
_BREAK_IN_CELL = re.compile(r"(?<! \|)\n+")
_PICTURE = re.compile(r".*\.(?:png|jpe?g|gif|webp|svg|heic)", re.I)


@dataclass(slots=True)
class _Container:
    kind: str
    detail: Any = None
    blocks: list[Block] = field(default_factory=list)


class _Walk:
    def __init__(self, rules: HldpConfig, exported: bool) -> None:
        self.rules, self.exported = rules, exported
        self.open = [_Container("")]
        self.text: list[str] = []
        self.links: list[tuple[int, str]] = []
        self.rows: list[list[str]] = []
        self.verbatim = False
        self.caption: str | None = None

    def feed(self, markdown: str, inside_html: bool = False) -> None:
        events: Any = _PARSER.events(markdown)
        for event in events:
            if isinstance(event, str):
                self.text.append("\n")
                continue
            [(kind, value)] = event.items()
            if kind == "Text":
                self.text.append(value if self.verbatim else self._plain(value))
            elif kind in ("Start", "End"):
                [(name, detail)] = [(value, None)] if isinstance(value, str) else value.items()
                if kind == "Start":
                    self._start(name, detail)
                elif name == "HtmlBlock" and not inside_html:
                    self._html(self._take())
                else:
                    self._end(name, detail)
            else:
                self._inline(kind, value)

    def _plain(self, text: str) -> str:
        if "**" in text and " ** " not in text and (self.exported or text.count("**") % 2 == 0):
            text = _STRAY_STARS.sub("", text)
        return prose(text)

    def _inline(self, kind: str, value: Any) -> None:
        if kind == "TaskListMarker":
            self.open[-1].detail = value
        elif kind == "InlineHtml":
            if _FOLDS.fullmatch(value):
                self._paragraph()
                self._html(value)
            else:
                self.text.append(_without_elements(value))
        else:
            form = {"InlineMath": "${}$", "DisplayMath": "$${}$$", "FootnoteReference": "[{}]"}
            self.text.append(form.get(kind, "{}").format(value))

    def _start(self, name: str, detail: Any) -> None:
        if name in ("Link", "Image"):
            self.links.append((len(self.text), detail["dest_url"]))
        elif name in ("TableHead", "TableRow"):
            self.rows.append([])
        elif name in _CONTAINERS or name in _LEAVES:
            self._paragraph()  # A tight list's item holds its text without a paragraph.
            self.verbatim = name == "CodeBlock"
            if self.exported and detail == "Indented":  # Notion indents a paragraph's children.
                self._push("indent")
            if name in _CONTAINERS:
                self._push(name, detail)

    def _end(self, name: str, detail: Any) -> None:
        blocks = self.open[-1].blocks
        if name in ("Link", "Image"):
            start, url = self.links.pop()
            label = "".join(self.text[start:])
            self.text[start:] = [link(label, url) if name == "Link" else self._alt(label, url)]
        elif name in ("Paragraph", "HtmlBlock"):
            self._paragraph()
        elif name == "Heading":
            blocks.append(Block(HEADINGS[min(int(detail[1]), 3) - 1], self._take()))
        elif name == "CodeBlock":
            self.verbatim = False
            if self.open[-1].kind == "indent" and self.open[-1].detail is None:
                self.open[-1].detail = "read"
                self.feed(self._take())
                while self._pop() != "indent":
                    pass
            else:
                blocks.append(Block(Tag.CODE_BLOCK, self._take()))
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
        if label in (UNTITLED, url, unquote(url)) or _PICTURE.fullmatch(label):
            return ""
        self.caption = label.strip()
        return label

    def _take(self) -> str:
        text, self.text = "".join(self.text), []
        return text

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
        if len(self.open) > MAX_NESTING or top.kind == "indent":
            blocks = [Block(Tag.LIST_ITEM if top.kind == "Item" else None, text), *rest]
        elif top.kind == "Item":
            blocks = list_item(text, rest, self.rules, checked=top.detail)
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
        parts = _FOLDS.split(_HTML_TABLE.sub(_pipe_table, _UNSEEN.sub("", source)))
        for at in range(0, len(parts), 3):
            lines = _without_elements(parts[at]).split("\n")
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


def _without_elements(source: str) -> str:
    def gap(element: re.Match[str]) -> str:
        if not _BREAKS.fullmatch(element[1]):
            return ""
        return "\n" if element[1].lower() == "br" else "\n\n"

    return _ELEMENT.sub(gap, _UNSEEN.sub("", source))


def _pipe_table(match: re.Match[str]) -> str:
    rows = [
        [html.unescape(_without_elements(cell)) for cell in re.split(r"<t[dh]\b[^<>]*>", row)[1:]]
        for row in re.split(r"<tr\b[^<>]*>", match[0])[1:]
    ]
    return f"\n\n{table(rows, header=True).text}\n\n"


def _mended(markdown: str) -> str:
    """Notion leaves brackets bare in a link's target, and line breaks in a table's cell."""
    markdown = _PAGE_TARGET.sub("](page)", markdown)
    if "| --- |" not in markdown:
        return markdown
    return _TABLE.sub(lambda rows: _BREAK_IN_CELL.sub(" ", rows[0]), markdown)


def markdown_blocks(markdown: str, rules: HldpConfig, exported: bool = False) -> list[Block]:
    """`exported` says that Notion wrote the text."""
    walk = _Walk(rules, exported)
    walk.feed(_mended(markdown) if exported else markdown)
    return walk.finish()
