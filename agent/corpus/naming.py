"""File names for pages: safe on Linux and Windows, whatever the title."""

import re
import unicodedata
from collections.abc import Sequence

from agent.redact.pages import redact_text
from agent.sources.files import HLDP, is_litter
from agent.sources.shapes import UNTITLED

MAX_NAME_BYTES = 90
MAX_FOLDERS = 8
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*\u200e\u200f\u202a-\u202e\u2066-\u2069\s]+')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?", re.I)


def safe_name(title: str) -> str:
    name = _UNSAFE.sub(" ", unicodedata.normalize("NFC", redact_text(title))).strip(" .")
    name = name.encode(errors="ignore")[:MAX_NAME_BYTES].decode(errors="ignore").rstrip(" .")
    return f"_{name}" if _DEVICE.fullmatch(name) or is_litter(name) else name or UNTITLED


def page_file(above: Sequence[str], title: str, id: str | None) -> str:
    """A folder for each ancestor, so that globs can name a subtree. The id makes it unique."""
    name = f"{safe_name(title)} {id}" if id else safe_name(title)
    return "/".join([*map(safe_name, above[:MAX_FOLDERS]), name + HLDP])
