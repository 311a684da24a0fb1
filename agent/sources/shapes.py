"""The shapes that Markdown and the API share, so that both give the same kind of HLDP."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from agent.config import HldpConfig
from agent.hldp import Block, Tag, one_line, pipe_row, toggle

UNTITLED = "Untitled"
MAX_NESTING = 40
"""Quotes and callouts deeper than this give their content flat."""
STRUCK = "\ufdef"
"""Stands where struck-out text was, until `without_struck` has mended the spaces around it."""
_STRUCK = re.compile(rf"( ?){STRUCK}[{STRUCK} ]*+")
_CLAUSE_END = re.compile(r"[.,](?!\w)|[;:!?)\n]|\Z")
# Links into Notion are ids, and hosted files expire within the hour.
_NOT_CONTENT = re.compile(
    r"\w+://(?:(?:www|app|file)\.)?notion\.(?:so|com)/.*[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}"
    r"|\w+://[^/]*\.notion(?:-static|usercontent)\.com/"
    r"|\w+://[^/]*amazonaws\.com/secure\.notion-static|\w+://prod-files-secure\.",
    re.I,
)
_PERSONAL_PARAMETER = re.compile(
    r"(?:utm_\w+|fbclid|gclid|mc_[ce]id|x-(?:amz|goog)-[\w-]+|sig"
    r"|[\w-]*(?:token|secret|signature|(?:api|access|auth)[_-]?key))=|\w*key=[\w%=-]{16}",
    re.I,
)
_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")  # Notion lets half an emoji through.
_EXTERNAL = re.compile(r"(?!notion:)[a-z][a-z\d+.-]*://|mailto:|tel:", re.I)
_PAGE_URL = re.compile(
    r"https?://(?:www\.|app\.)?notion\.(?:so|com)/(?:[\w-]{1,100}/)?([\w%-]{1,500})-[0-9a-f]{32}"
    r"(?:[?#][\w=&#%-]*)?",
    re.A,
)


def is_external(url: str) -> bool:
    return bool(_EXTERNAL.match(url)) and not _NOT_CONTENT.match(url)


def writable(text: str) -> str:
    return _UNWRITABLE.sub("", text)


def prose(text: str) -> str:
    """Text less what pasting leaves: no-break spaces, and all but the title in a Notion link."""
    text = text.replace("\xa0", " ")
    if "notion." not in text:
        return text
    return _PAGE_URL.sub(lambda url: unquote(url[1]).replace("-", " "), text)


def without_struck(text: str) -> str:
    def gap(match: re.Match[str]) -> str:
        ends_clause = _CLAUSE_END.match(text, match.end())
        return " " * (" " in match[0] and not ends_clause and match.start() > 0)

    return _STRUCK.sub(gap, text) if STRUCK in text else text


def link(label: str, url: str | None) -> str:
    """A link's label, followed by its address if that leads out of the workspace."""
    if not url or not is_external(url) or (STRUCK in label and not label.strip(STRUCK + " ")):
        return label
    address, words = url.removeprefix("mailto:").removeprefix("tel:"), label.rstrip()
    if _bare(words) == _bare(address):
        return label
    address = _impersonal(address)
    return f"{words} ({address}){label[len(words) :]}" if words else label + address


def _impersonal(address: str) -> str:
    """Less the parameters that track a reader or let one in."""
    address, mark, fragment = address.partition("#")
    path, _, query = address.partition("?")
    kept = "&".join(part for part in query.split("&") if not _PERSONAL_PARAMETER.match(part))
    return path + "?" * bool(kept) + kept + mark + fragment


def _bare(address: str) -> str:
    return unquote(address).strip().rpartition("://")[2].removeprefix("www.").rstrip("/")


def list_item(
    text: str,
    children: Sequence[Block],
    rules: HldpConfig,
    checked: bool | None = None,
    number: str = "",
) -> list[Block]:
    """An item and what is nested in it, flat. An export writes a toggle as an item too."""
    if number and (text.strip() or children) and checked is None:
        text = f"{number}. {text.strip()}"
    if children and checked is None:
        folded = toggle(text, children, rules)
        if folded[0].tag:
            return folded
    if text == "[ ]":  # An empty to-do at the end of a file has lost the space after its box.
        text = ""
    if checked is not None and text.strip():
        text = f"[{'x' if checked else ' '}] {text.strip()}"
        text = f"{number}. {text}" if number else text
    return [Block(Tag.LIST_ITEM, text), *children]


def table(rows: Sequence[Sequence[str]], header: bool) -> Block:
    cells = [[one_line(cell).replace("|", "\\|") for cell in row] for row in rows]
    lines = [pipe_row(row) for row in cells if any(row)]
    if header and cells and any(cells[0]):
        lines.insert(1, pipe_row(["---"] * len(cells[0])))
    return Block(None, "\n".join(lines))
