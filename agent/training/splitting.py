"""Cutting a long page into parts that are each a well-formed page, with its path and title."""

from collections.abc import Iterator

import numpy as np

from agent.hldp import HEADINGS, TOKENS, Tag
from agent.model.tokenizer import Tokenizer, Tokens


class Splitter:
    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        ids = dict(zip(TOKENS, tokenizer.tag_ids, strict=True))
        self.closer = {ids[f"[{tag}]"]: ids[f"[/{tag}]"] for tag in Tag}
        self.closers = set(self.closer.values())
        self.content = ids[f"[{Tag.CONTENT}]"]
        self.heading_ends = {ids[f"[/{tag}]"] for tag in HEADINGS}
        self.newline: list[int] = tokenizer.text("\n").tolist()[-1:]

    def __call__(self, page: Tokens) -> Iterator[Tokens]:
        """Parts of at most `limit` tokens that hold each of the page's tokens."""
        start, end = self.tokenizer.start.tolist(), [self.tokenizer.end]
        room = self.limit - len(start) - len(end)
        if len(page) <= room:
            yield np.concatenate([self.tokenizer.start, page, end], dtype=np.int32)
            return
        header = page[: int((page == self.content).argmax())].tolist()
        if len(header) > room // 2:  # Repeating it would leave no room to advance.
            header = []
        at = 0
        stack: list[int] = []
        while at < len(page):
            opening = header + self._lines(stack[: room // 16]) if at else []
            window = page[at : at + room - len(opening)].tolist()
            size, closing = len(window), []
            if at + size < len(page):
                size, stack = self._cut(window, stack, room // 16)
                closing = self._lines([self.closer[tag] for tag in stack[: room // 16][::-1]])
            yield np.array(start + opening + window[:size] + closing + end, np.int32)
            at += size

    def _lines(self, tags: list[int]) -> list[int]:
        return [token for tag in tags for token in (tag, *self.newline)]

    def _ends_mid_character(self, window: list[int], size: int) -> bool:
        return self.tokenizer.decode(window[max(0, size - 4) : size]).endswith("\ufffd")

    def _cut(self, window: list[int], opened: list[int], most: int) -> tuple[int, list[int]]:
        """Where to end a part, and the tags open there. Between blocks is best."""
        stack, previous = list(opened), -1
        best = (-1, 0, stack)
        for size, token in enumerate(window, 1):
            if token in self.closer:
                stack = [*stack, token]
            elif token in self.closers:
                stack = stack[:-1]
            if size + 2 * min(len(stack), most) > len(window):
                continue
            spelling = self.tokenizer.spelling(token)
            torn = spelling.endswith("\ufffd") and self._ends_mid_character(window, size)
            if token in self.closer or torn:
                rank = 0
            elif not spelling.endswith("\n") or previous in self.heading_ends:
                rank = 2 if spelling.endswith((".", "。")) else 1
            elif stack[:1] != [self.content] or previous in self.closer:
                rank = 1
            else:
                rank = 4 if len(stack) == 1 else 3
            if rank >= best[0]:
                best = (rank, size, stack)
            previous = token
        return best[1], best[2]
