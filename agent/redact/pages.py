"""Takes the secrets out of a page: a model trained to recall would recite them."""

import re
from collections import Counter
from dataclasses import replace

from agent.hldp import Block, Page, Tag, write
from agent.hldp.page import SCHEME
from agent.redact.labelled import hide_stated
from agent.redact.labels import Label, as_label, fold, may_have_label
from agent.redact.layout import hide_in_tables, hide_listed
from agent.redact.secrets import KEY_BODY, KEY_START, rules_for
from agent.redact.values import MASK, is_field_value

RULES_VERSION = 2
"""Raised when the rules change, so that what was stored under the old ones is read again."""
_LEVELS = {Tag.HEADING_1: 1, Tag.HEADING_2: 2, Tag.HEADING_3: 3}


def redact(page: Page, title_column: str = "") -> tuple[Page, str, Counter[str]]:
    """The page without its secrets, its HLDP text, and how many of each kind were found."""
    hidden = hide_title(page.title, title_column) != page.title
    if hidden:
        page = replace(page, title=MASK, path=f"{page.path.rpartition('/')[0]}/{MASK}")
    text = write(page)
    scrub, folded = _Scrub(), fold(text)
    cleaned = scrub.page(page) if may_have_label(folded) or rules_for(folded) else page
    found = Counter(["password"] * hidden + scrub.found)
    return (cleaned, write(cleaned), found) if found else (page, text, found)


def hide_title(title: str, column: str) -> str:
    """A row's title is a cell too, and its column may be the one with the passwords."""
    label = column and as_label(column)
    return MASK if label and is_field_value(title, label) else title


def redact_text(text: str) -> str:
    return _Scrub().text(text)


def describe(found: Counter[str]) -> str:
    return ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in sorted(found.items()))


class _Scrub:
    """Goes through a page in reading order, as a label holds for what is below it."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self.sections: dict[int, Label] = {}
        """The labels among the headings above, by level. The title's is 0."""
        self.lead_in: Label | None = None
        """A label on a line of its own, which holds for the next line, or for a whole list."""
        self.is_next = self.in_private_key = False

    def page(self, page: Page) -> Page:
        path = "/".join(map(self.text, page.path.removeprefix(SCHEME).split("/")))
        self._open_section(0, page.title)
        return replace(
            page,
            path=SCHEME * page.path.startswith(SCHEME) + path,
            title=self.text(page.title),
            persona=self.text(page.persona),
            properties=[(self.text(n), self._property(n, v)) for n, v in page.properties],
            blocks=[self._block(block) for block in page.blocks],
        )

    def text(self, text: str) -> str:
        folded = fold(text)
        for rule in rules_for(folded):
            parts, done = [], 0
            for start, end in sorted(rule.find(text)):
                if start >= done:
                    parts += [text[done:start], MASK]
                    self.found.append(rule.name)
                done = max(done, end)
            text = "".join([*parts, text[done:]])
        if may_have_label(folded):
            text, names = hide_stated(text)
            self.found += names
        return text

    def _label(self, text: str) -> Label | None:
        return as_label(text) if len(text) <= 60 and may_have_label(fold(text)) else None

    def _property(self, name: str, value: str) -> str:
        if (label := self._label(name)) and is_field_value(value, label):
            self.found.append(label.name)
            return MASK
        line = self._line(self.text(f"{name}: {value}"), False)
        return line.removeprefix(f"{self.text(name)}: ")

    def _open_section(self, level: int, heading: str) -> None:
        self.sections = {above: label for above, label in self.sections.items() if above < level}
        label = self._label(heading)
        # "Wi-Fi" and "Account" head all kinds of things. "Logins" heads a list of them.
        if label and label.direct and (label.plural or label.kind not in ("login", "token")):
            self.sections[level] = label
        self.lead_in, self.is_next = None, level in self.sections

    def _block(self, block: Block) -> Block:
        text = block.text
        if self.in_private_key and (body := KEY_BODY.match(text)) and body[0]:
            # A key pasted line by line goes on in the blocks after its first line.
            self.in_private_key = "-----END" not in body[0]
            self.found += ["private key"] * (body[0] != MASK and not self.found)
            text = self.text(text[body.end() :]) if body[0] != MASK else text
        elif block.tag in _LEVELS:
            self._open_section(_LEVELS[block.tag], text)
            text = self.text(text)
        else:
            is_cued = may_have_label(fold(text))
            if is_cued and ("\n" in text or "|" in text):
                text = "\n".join(hide_in_tables(text.split("\n"), self.found))
            text = self.text(text)
            if is_cued or self.sections or self.lead_in:
                is_item = block.tag in (Tag.LIST_ITEM, Tag.CODE_BLOCK) or "\n" in text
                text = "\n".join(self._line(line, is_item) for line in text.split("\n"))
            self.in_private_key = "PRIVATE KEY" in text and bool(KEY_START.search(text))
        if text == block.text and not block.children:
            return block
        return Block(block.tag, text, [self._block(child) for child in block.children])

    def _line(self, line: str, is_item: bool) -> str:
        if self.lead_in and not (self.is_next or (self.lead_in.plural and is_item)):
            self.lead_in = None
        if label := self.lead_in or next(reversed(self.sections.values()), None):
            line = hide_listed(line, label, self.is_next, is_item, self.found)
        own = None if MASK in line or line.startswith("|") else self._label(line.rstrip(" |>-"))
        self.is_next = bool(own and own.direct and (own.plural or own.kind != "login"))
        if self.is_next and not re.search(r"[:：=] ?[^\s|>]", line):
            self.lead_in = own
        else:
            self.is_next = False
        return line
