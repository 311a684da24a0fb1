"""The shapes that Markdown and the API share, so that both give the same kind of HLDP."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from agent.config import HldpConfig
from agent.hldp import Block, Tag, one_line, pipe_row, toggle

UNTITLED = "Untitled"
MAX_NESTING = 40
"""Quotes and callouts deeper than this give their content flat."""
# Links into Notion are ids, and hosted files expire within the hour.
_NOT_CONTENT = re.compile(
    r"\w+://(?:[^/]*\.)?notion(?:\.so|\.site|\.com|-static\.com|usercontent\.com)(?:[/?#]|$)"
    r"|\w+://[^/]*amazonaws\.com/secure\.notion-static|\w+://prod-files-secure\.",
    re.I,
)
_PERSONAL_QUERY = re.compile(r"\?(?:[^#]*&)?(?:utm_\w+|\w*(?:token|key|secret|sig\w*))=.*", re.I)
_EXTERNAL = re.compile(r"(?:https?|ftp)://|mailto:|tel:", re.I)
_PAGE_URL = re.compile(
    r"https?://(?:[\w-]+\.)?notion\.(?:so|site|com)/(?:[\w-]+/)?(?:([\w%-]{1,500})-)?[0-9a-f]{32}"
    r"(?:[?#][\w=&#%-]*)?",
    re.A,
)


def is_external(url: str) -> bool:
    return bool(_EXTERNAL.match(url)) and not _NOT_CONTENT.match(url)


def prose(text: str) -> str:
    """Text less what pasting leaves: no-break spaces, and all but the title in a Notion link."""
    text = text.replace("\xa0", " ")
    if "notion." not in text:
        return text
    return _PAGE_URL.sub(lambda url: unquote(url[1] or "").replace("-", " "), text)


def link(label: str, url: str | None) -> str:
    """A link's label, followed by its address if that leads out of the workspace."""
    if not url or not is_external(url):
        return label
    address, words = url.removeprefix("mailto:").removeprefix("tel:"), label.rstrip()
    if not words:
        return label + address
    if _bare(words) == _bare(address):
        return label
    return f"{words} ({_PERSONAL_QUERY.sub('', address)}){label[len(words) :]}"


def _bare(address: str) -> str:
    return unquote(address).strip().rpartition("://")[2].removeprefix("www.").rstrip("/")


def list_item(
    text: str, children: Sequence[Block], rules: HldpConfig, checked: bool | None = None
) -> list[Block]:
    """An item and what is nested in it, flat. An export writes a toggle as an item too."""
    if children and checked is None:
        folded = toggle(text, children, rules)
        if folded[0].tag:
            return folded
    if text == "[ ]":  # An empty to-do at the end of a file has lost the space after its box.
        text = ""
    if checked is not None and text.strip():
        text = f"[{'x' if checked else ' '}] {text.strip()}"
    return [Block(Tag.LIST_ITEM, text), *children]


def table(rows: Sequence[Sequence[str]], header: bool) -> Block:
    cells = [[one_line(cell).replace("|", "\\|") for cell in row] for row in rows]
    lines = [pipe_row(row) for row in cells if any(row)]
    if header and cells and any(cells[0]):
        lines.insert(1, pipe_row(["---"] * len(cells[0])))
    return Block(None, "\n".join(lines))
