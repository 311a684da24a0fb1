"""The 30 tags, and the escaping that keeps page text apart from them."""

import re
from collections.abc import Iterator
from enum import StrEnum


class Tag(StrEnum):
    """The tags that come in pairs."""

    HLDP_PATH = "HLDP_PATH"
    PERSONA = "PERSONA"
    COGNITIVE_JUMP = "COGNITIVE_JUMP"
    CAUSAL_CHAIN = "CAUSAL_CHAIN"
    TITLE = "TITLE"
    CONTENT = "CONTENT"
    THINKING = "THINKING"
    HEADING_1 = "HEADING_1"
    HEADING_2 = "HEADING_2"
    HEADING_3 = "HEADING_3"
    CODE_BLOCK = "CODE_BLOCK"
    QUOTE = "QUOTE"
    CALLOUT = "CALLOUT"
    LIST_ITEM = "LIST_ITEM"


HEADINGS = (Tag.HEADING_1, Tag.HEADING_2, Tag.HEADING_3)
QUALITY_HIGH, QUALITY_MEDIUM = "[QUALITY_HIGH]", "[QUALITY_MEDIUM]"
# The order fixes the token ids of stored adapters.
TOKENS = (QUALITY_HIGH, QUALITY_MEDIUM, *(f"[{end}{tag}]" for tag in Tag for end in ("", "/")))

_SPELLING = re.compile(rf"(\[(?:QUALITY_HIGH|QUALITY_MEDIUM|/?(?:{'|'.join(Tag)}))\])")


def _backslashes(text: str) -> int:
    return len(text) - len(text.rstrip("\\"))


def escape(text: str, before_tag: bool = False) -> str:
    """Put a backslash before each spelt tag, and double the backslashes that touch any tag."""
    parts = _SPELLING.split(text)
    for at in range(0, len(parts) - 1, 2):
        parts[at] += "\\" * (_backslashes(parts[at]) + 1)
    if before_tag:
        parts[-1] += "\\" * _backslashes(parts[-1])
    return "".join(parts)


def scan(hldp: str) -> Iterator[tuple[str, str]]:
    """Yield (unescaped text, the tag token after it). The last pair's token is empty."""
    parts = _SPELLING.split(hldp)
    pending: list[str] = []
    for text, token in zip(parts[::2], parts[1::2], strict=False):
        count = _backslashes(text)
        pending.append(text[: len(text) - (count + 1) // 2])
        if count % 2:
            pending.append(token)
        else:
            yield "".join(pending), token
            pending = []
    yield "".join([*pending, parts[-1]]), ""
