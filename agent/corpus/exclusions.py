"""Pages that were excluded one by one. Only hashes are stored, as a path can be a title."""

import json
from pathlib import Path
from typing import Any

from agent import storage
from agent.errors import InputError
from agent.hashing import sha256
from agent.sources.ids import parse_id

FILE_NAME = ".excluded.json"
VERSION = 1


def read_record(path: Path, version: int, *keys: str) -> dict[str, Any]:
    """One of the corpus's own JSON files. Ignoring a bad one would bring excluded pages back."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] == version:
            return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup, or delete it.") from None
    raise InputError(f"{path} was written by another version of hldp-agent. Upgrade to read it.")


def excluded_pages(folder: Path) -> set[str]:
    """The fingerprints of the identities that `exclude_page` was given."""
    path = folder / FILE_NAME
    return set(read_record(path, VERSION, "pages")["pages"]) if path.exists() else set()


def exclude_page(folder: Path, identity: str) -> None:
    """Keep one page, but not those below it, out of reading, sync and import from now on."""
    with storage.locked(folder, "excluded", wait=30):
        pages = sorted({*excluded_pages(folder), sha256(parse_id(identity) or identity)})
        storage.write_text(folder / FILE_NAME, json.dumps({"version": VERSION, "pages": pages}))
