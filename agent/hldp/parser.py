"""From HLDP text, ours or hand-written, to a page."""

import re
from dataclasses import dataclass, field

from agent.errors import InputError
from agent.hldp.page import Block, Page
from agent.hldp.tags import QUALITY_HIGH, QUALITY_MEDIUM, Tag, scan

MAX_DEPTH = 100
PROPERTY = re.compile(r"(\S.*?): (.+)\n?")
_HEADER = (Tag.HLDP_PATH, Tag.TITLE, Tag.PERSONA)


@dataclass(slots=True)
class _Open:
    tag: Tag | None
    line: int
    text: str | None = None
    children: list[Block] = field(default_factory=list)


def parse(hldp: str, path: str = "", title: str = "") -> Page:
    """Parse a page. `path` and `title` serve where the text has no header."""
    root = _Open(None, 1, "")
    stack, line, high_quality, previous = [root], 1, False, ""
    header: dict[Tag, str] = {}
    properties: list[tuple[str, str]] = []
    for text, token in scan(hldp.replace("\r\n", "\n")):
        line += text.count("\n")
        top = stack[-1]
        if previous == f"[{Tag.CONTENT}]" and len(stack) == 2 and not root.children:
            text = _take_properties(text, properties)
        if top.text is None:
            top.text = text
        elif text.strip():
            top.children.append(Block(None, text))
        previous = token
        if token in ("", QUALITY_HIGH, QUALITY_MEDIUM):
            high_quality |= token == QUALITY_HIGH
        elif token[1] != "/":
            if len(stack) > MAX_DEPTH:
                raise InputError(f"line {line}: tags nest over {MAX_DEPTH} deep. Close some.")
            stack.append(_Open(Tag(token[1:-1]), line))
        elif top.tag is None or top.tag != token[2:-1]:
            if any(opened.tag == token[2:-1] for opened in stack):
                raise _unclosed(top)
            raise InputError(
                f"line {line}: {token} closes nothing. Remove it, or write \\{token} for the text."
            )
        else:
            stack.pop()
            at_root = len(stack) == 1
            if at_root and top.tag in _HEADER and top.tag not in header and not top.children:
                header[top.tag] = top.text
            else:
                tag = None if at_root and top.tag is Tag.CONTENT else top.tag
                stack[-1].children.append(Block(tag, top.text, top.children))
    if len(stack) > 1:
        raise _unclosed(stack[-1])
    return Page(
        path=header.get(Tag.HLDP_PATH, path),
        title=header.get(Tag.TITLE, title),
        blocks=root.children,
        properties=properties,
        persona=header.get(Tag.PERSONA, ""),
        high_quality=high_quality,
    )


def _take_properties(text: str, properties: list[tuple[str, str]]) -> str:
    first, newline, _ = text.partition("\n")
    at = 0 if first.strip() else len(first + newline)
    while match := PROPERTY.match(text, at):
        properties.append((match[1], match[2]))
        at = match.end()
    return text[at:]


def _unclosed(opened: _Open) -> InputError:
    tag = opened.tag
    return InputError(
        f"line {opened.line}: [{tag}] is never closed. Add [/{tag}], "
        f"or write \\[{tag}] for the text."
    )
