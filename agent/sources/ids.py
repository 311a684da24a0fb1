"""Notion ids, as they appear in the API, in URLs and in file names."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qs, urlsplit

from agent.errors import InputError
from agent.hashing import sha256

OWNER_DIGITS = 20
TARGET_END = r"%20([0-9a-f]{32})(?:_all)?\.(?:md|csv)\)"
"""How a link to a page or a database ends in an export."""
_ID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# A browser or a file manager appends " (1)" or " copy" to a second download.
_NAMED = re.compile(rf"(?:(.*?)[ _-])?({_ID})(?:_all)?(?: \(\d+\)| copy)?", re.I | re.S)


def plain_id(id: str) -> str:
    return id.replace("-", "").lower()


def split_id(stem: str) -> tuple[str, str | None]:
    """`Title <id>` as its two parts. A name without an id comes back whole."""
    match = _NAMED.fullmatch(stem)
    return ((match[1] or "").strip(), plain_id(match[2])) if match else (stem, None)


def owner_prefix(page: str) -> str:
    return sha256(page)[:OWNER_DIGITS]


def attachment_id(page: str, key: str) -> str:
    """Begins as its page's hash does, so that a list of forgotten hashes covers it too."""
    start = owner_prefix(page) + sha256(key)[:7]
    return start + sha256(start)[:5]


def is_attachment(id: str) -> bool:
    return id[27:] == sha256(id[:27])[:5]


def is_attachment_of(id: str, page: str) -> bool:
    return id.startswith(owner_prefix(page))


def parse_id(text: str) -> str | None:
    """The id in a bare id or a pasted URL. `?p=` names a page opened over its database."""
    try:
        url = urlsplit(text.strip().strip("<>"))
    except ValueError:
        return None
    last = url.path.rstrip("/").rpartition("/")[2]
    ids = (split_id(part)[1] for part in [*parse_qs(url.query).get("p", []), last])
    return next(filter(None, ids), None)


def parse_ids(texts: Iterable[str], key: str) -> set[str]:
    ids = {text: parse_id(text) for text in texts}
    if bad := [text for text, id in ids.items() if not id]:
        raise InputError(
            f"{key}: no Notion id in {', '.join(map(repr, bad))}. In Notion, choose ••• > "
            "Copy link on the page, and paste that link or its 32-character id."
        )
    return set(filter(None, ids.values()))
