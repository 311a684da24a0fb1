"""Takes the secrets out of a page: a model trained to recall would recite them."""

from collections import Counter
from dataclasses import replace

from agent.hldp import Block, Page, pipe_cells, pipe_row, write
from agent.hldp.page import SCHEME
from agent.redact.labelled import MASK, is_label, is_value, looks_secret
from agent.redact.secrets import KEY_BODY, RULES, Rule

RULES_VERSION = 1
"""Raised when the rules change, so that what was stored under the old ones is read again."""


def redact(page: Page, title_column: str = "") -> tuple[Page, str, Counter[str]]:
    """The page without its secrets, its HLDP text, and how many of each kind were found."""
    hidden = hide_title(page.title, title_column) != page.title
    if hidden:
        page = replace(page, title=MASK, path=f"{page.path.rpartition('/')[0]}/{MASK}")
    text = write(page)
    scrub = _Scrub(text)
    scrub.found.update(["password"] * hidden)
    cleaned = scrub.page(page) if scrub.rules else page
    return (cleaned, write(cleaned), scrub.found) if scrub.found else (page, text, scrub.found)


def hide_title(title: str, column: str) -> str:
    """A row's title is a cell too, and its column may be the one with the passwords."""
    kind = is_label(column)
    return MASK if kind and is_value(title, kind) else title


def redact_text(text: str) -> str:
    return _Scrub(text).text(text)


def describe(found: Counter[str]) -> str:
    return ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in sorted(found.items()))


class _Scrub:
    def __init__(self, whole: str) -> None:
        lower = whole.lower()
        cued = ((rule, tuple(cue for cue in rule.cues if cue in lower)) for rule in RULES)
        self.rules: list[Rule] = [rule._replace(cues=cues) for rule, cues in cued if cues]
        self.cues = [cue for rule in self.rules for cue in rule.cues]
        self.found: Counter[str] = Counter()
        self.announced: str | None = None
        self.in_private_key = False

    def page(self, page: Page) -> Page:
        path = "/".join(map(self.text, page.path.removeprefix(SCHEME).split("/")))
        self.announced = is_label(page.title)
        return replace(
            page,
            path=SCHEME * page.path.startswith(SCHEME) + path,
            title=self.text(page.title),
            persona=self.text(page.persona),
            properties=[(self.text(n), self._value(v, is_label(n))) for n, v in page.properties],
            blocks=[self._block(block) for block in page.blocks],
        )

    def text(self, text: str) -> str:
        lower = text.lower()
        for rule in self.rules:
            if any(cue in lower for cue in rule.cues):
                cleaned = rule.hide(text)
                if cleaned != text:
                    self.found[rule.kind] += max(1, cleaned.count(MASK) - text.count(MASK))
                    text = cleaned
        return text

    def _value(self, text: str, kind: str | None) -> str:
        if kind and is_value(text, kind):
            self.found[kind] += 1
            return MASK
        return self.text(text)

    def _block(self, block: Block) -> Block:
        text, announced, self.announced = block.text, self.announced, None
        if self.in_private_key and (body := KEY_BODY.match(text)) and body[0]:
            # A key pasted line by line goes on in the blocks after its first line.
            self.in_private_key = "-----END" not in body[0]
            text = self.text(text[body.end() :])
        elif announced and looks_secret(text, announced) and text[-1] not in ".:":
            text = self._value(text, announced)
        else:
            self.in_private_key = False
            lower = text.lower()
            for cue in self.cues:
                if cue in lower:
                    self.announced = is_label(text)
                    self.in_private_key = "PRIVATE KEY" in text and "-----END" not in text
                    text = self.text(self._tables(text) if "|" in text else text)
                    break
        if text == block.text and not block.children:
            return block
        return Block(block.tag, text, [self._block(child) for child in block.children])

    def _tables(self, text: str) -> str:
        """Hide the cells below a column's label, or else beside a row's."""
        lines = text.split("\n")
        columns: list[str | None] | None = None
        for at, line in enumerate(lines):
            if not line.lstrip().startswith("|"):
                columns = None
                continue
            cells = pipe_cells(line)
            labels = [is_label(cell) for cell in cells]
            if columns is None:
                # In `| Password | hunter2 |` the label heads its row.
                sideways = len(cells) == 2 and labels[0] and not _is_heading(*cells)
                columns = [] if sideways else labels
                if not sideways:
                    continue
            kinds = [*columns, *[None] * len(cells)]
            if labels[0] and not kinds[0]:
                kinds = [None, *(kind or _beside(cell, labels[0]) for cell, kind in
                                 zip(cells[1:], kinds[1:], strict=False))]  # fmt: skip
            hidden = [self._value(c, k) if k else c for c, k in zip(cells, kinds, strict=False)]
            if hidden != cells:
                lines[at] = pipe_row(hidden)
        return "\n".join(lines)


def _is_heading(label: str, cell: str) -> bool:
    is_word = cell.isascii() and cell.isalpha()
    unlike_label = is_word and cell.islower() and not label.islower()
    return not (cell == MASK or unlike_label or looks_secret(cell, "password"))


def _beside(cell: str, kind: str) -> str | None:
    """A policy table says `| Password | At least 12 characters |`, which is no secret."""
    return kind if " " not in cell and cell.isascii() else None
