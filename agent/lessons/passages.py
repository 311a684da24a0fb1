"""A page as passages: its sentences, cells, properties and commands, each with its setting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agent.hldp import HEADINGS, Page, Tag, pipe_cells
from agent.words import is_chinese, keywords, sentences, without_addresses

_LINK = re.compile(r" ?\((?:https?://|mailto:)(?:[^\s()]|\([^\s()]*+\))*+\)")
_COMMENT = re.compile(r"\s*(?:#|//|--) +(.*)")
_LONGEST_COMMAND = 120
_LONGEST_TITLE = 200
_OPENING = 400
MAX_SENTENCE_BYTES = 700
"""What fits in a lesson: about 120 English words, or 230 Chinese characters."""


@dataclass(frozen=True, slots=True)
class Passage:
    """One statement, short enough to be an answer."""

    text: str
    title: str
    heading: str = ""
    before: str = ""
    """What it leans on: the sentence before it, the line that opens its list, a comment."""
    after: str = ""
    field: tuple[str, str, str] | None = None
    """Subject, name and value, if it is a cell or a property."""
    opening: str = ""
    """The start of its page, which tells the language of a short passage."""

    @property
    def setting(self) -> str:
        return " > ".join(filter(None, (self.title, self.heading)))


def passages_of(page: Page) -> list[Passage]:
    title = page.title[:_LONGEST_TITLE]
    prose = (block.text for block in page.walk() if block.tag is not Tag.CODE_BLOCK)
    opening = " ".join([title, *map(" ".join, page.properties), *prose])[:_OPENING]
    place, opener = Passage("", title, opening=opening), ""
    found = [
        passage for name, value in page.properties for passage in _field(place, title, name, value)
    ]
    for block in page.walk():
        text = _LINK.sub("", block.text)
        if block.tag in HEADINGS:
            place, opener = replace(place, heading=text[:100]), ""
        elif block.tag is Tag.CODE_BLOCK:
            found += _commands(replace(place, before=opener), text)
        elif text.startswith("|") and text.endswith("|"):
            found += _table(replace(place, before=opener), text)
        elif parts := _statements(text):
            leads = block.tag is Tag.LIST_ITEM or len(opener) < 40 or opener.endswith((":", "："))
            around = zip(parts, [opener if leads else "", *parts], [*parts[1:], ""], strict=False)
            found += [replace(place, text=part, before=b, after=a) for part, b, a in around]
            if block.tag is not Tag.LIST_ITEM:
                opener = parts[-1]
    return [passage for passage in found if passage.field or _says_something(passage.text)]


def _sentences(text: str) -> Iterator[str]:
    """Whole, unless one is too long for a lesson, as in a script without full stops."""
    for sentence in sentences(text):
        size = len(sentence.encode(errors="replace"))
        width, start = len(sentence) * MAX_SENTENCE_BYTES // size, 0
        while start < len(sentence):
            end = start + width
            if end < len(sentence):
                gaps = (sentence.rfind(gap, start + width // 2, end) for gap in " ，、")
                end = max(gaps) + 1 or end
            yield sentence[start:end].strip()
            start = end


def _statements(text: str) -> list[str]:
    """Sentences. A question is no answer by itself, so it stays with the one that follows."""
    parts: list[str] = []
    asking = False
    for sentence in _sentences(text):
        if asking:
            parts[-1] += " " + sentence
        else:
            parts.append(sentence)
        asking = not asking and sentence.endswith(("?", "？"))
    return parts


def _says_something(text: str) -> bool:
    return bool(keywords(without_addresses(text)))


def _field(place: Passage, subject: str, name: str, value: str) -> Iterator[Passage]:
    subject, name, value = subject[:80], name[:80], _LINK.sub("", value)
    for part in _sentences(value):
        text = f"{subject}的{name}：{part}" if is_chinese(name) else f"{subject}, {name}: {part}"
        yield replace(place, text=text, field=(subject, name, part))


def _table(place: Passage, text: str) -> Iterator[Passage]:
    rows = [[cell.replace("\\|", "|") for cell in pipe_cells(line)] for line in text.splitlines()]
    headed = len(rows) > 1 and all(set(cell) <= set("-:") for cell in rows[1])
    for row in filter(any, rows[2:] if headed else rows):
        if headed and len(row) > 1 and row[0]:
            about = replace(place, before=rows[0][0][:_LONGEST_TITLE])
            for name, value in zip(rows[0][1:], row[1:], strict=False):
                yield from _field(about, row[0], name, value)
        else:
            yield from (replace(place, text=s) for s in _sentences(": ".join(filter(None, row))))


def _commands(place: Passage, code: str) -> Iterator[Passage]:
    before = place.before
    for line in code.splitlines():
        if comment := _COMMENT.match(line):
            before = comment[1][:_LONGEST_TITLE]
        elif len(line.split()) > 1 and len(line) <= _LONGEST_COMMAND:
            yield replace(place, text=line.strip(), before=before)
            before = place.before
