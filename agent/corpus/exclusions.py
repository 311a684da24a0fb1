"""Pages that are left out by identity: forgotten, under notion.exclude, or gone from Notion."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from agent import storage
from agent.config import Config
from agent.corpus.sync_index import MIRROR, known_objects, lineage, withheld_pages
from agent.errors import InputError
from agent.hashing import sha256
from agent.sources.ids import OWNER_DIGITS, parse_id, parse_ids

FILE_NAME = ".excluded.json"
VERSION = 1
# What a browser or a file manager adds to the name of a folder's second copy.
_COPY = re.compile(r"(?: ?\(\d+\)|(?: -)? copy(?: \d+)?)(?=/)", re.I)


def read_record(path: Path, version: int, *keys: str, **defaults: Any) -> dict[str, Any]:
    """One of the corpus's own JSON files. Ignoring a bad one would bring excluded pages back."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] == version:
            return {key: (defaults | record)[key] for key in (*keys, *defaults)}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup, or delete it.") from None
    raise InputError(f"{path} was written by another version of hldp-agent. Upgrade to read it.")


def _forgotten(folder: Path) -> dict[str, list[str]]:
    """The hash of each forgotten identity, and the other hashes by which its page is known."""
    if not (folder / FILE_NAME).exists():
        return {}
    record = read_record(folder / FILE_NAME, VERSION, "pages", aliases={})
    return {page: record["aliases"].get(page, []) for page in record["pages"]}


def excluded_pages(folder: Path) -> set[str]:
    """All the hashes that `exclude_page` has stored."""
    return {each for page, aliases in _forgotten(folder).items() for each in (page, *aliases)}


def exclude_page(folder: Path, identity: str, aliases: Collection[str] = ()) -> None:
    """Keep one page, but not those below it, out of reading, sync and import from now on.

    Only hashes are stored, as a path can be a title.
    """
    with storage.locked(folder, "excluded", wait=30):
        pages, page = _forgotten(folder), sha256(parse_id(identity) or identity)
        pages[page] = sorted({*pages.get(page, ()), *aliases})
        record = {"version": VERSION, "pages": sorted(pages), "aliases": pages}
        storage.write_text(folder / FILE_NAME, json.dumps(record, indent=1))


class Exclusions:
    """The configured corpus's exclusions hold in any folder."""

    def __init__(self, folder: Path, config: Config) -> None:
        home = config.corpus.dir
        self.subtrees = parse_ids(config.notion.exclude, "notion.exclude")
        self.forgotten = frozenset(excluded_pages(folder) | excluded_pages(home))
        # An attachment's id begins as the hash of its page's identity does.
        self._owners = {each[:OWNER_DIGITS] for each in self.forgotten}
        synced = folder if (folder / MIRROR).is_dir() else home
        self.parents, self.gone = lineage(synced)
        self._withheld = withheld_pages(synced)
        self._known = known_objects(synced).keys() if self.subtrees else set()

    def is_forgotten(self, identity: str) -> bool:
        names = {identity, _COPY.sub("", identity)} if self.forgotten else ()
        return any(sha256(name) in self.forgotten for name in names)

    def reason(
        self, id: str | None, file: str, above: list[str] | None, fingerprint: str = ""
    ) -> str | None:
        """Why a page is left out. `above` holds its ancestors' ids, or None if it is synced."""
        is_copy = id[:OWNER_DIGITS] in self._owners if id else fingerprint in self.forgotten
        if is_copy or self.is_forgotten(id or file):
            return "forgotten"
        if id in self._withheld:
            return "withheld by the last sync"
        if not (self.subtrees or self.gone):
            return None
        line = {*filter(None, [id]), *(above or ())}
        if not self.subtrees.isdisjoint(
            [*line, *(a for i in line for a in climb(self.parents, i))]
        ):
            return "under notion.exclude"
        if id and above is None and self.subtrees and id not in self._known:
            return "not known to lie outside notion.exclude until the next sync"
        if above is not None and not self.gone.isdisjoint(line):
            return "deleted in Notion"
        return None


def climb(parents: Mapping[str, str], id: str | None) -> Iterator[str]:
    """The ids above one, nearest first. Moves seen at different times can form a ring."""
    seen = {id}
    while id and (id := parents.get(id)) and id not in seen:
        seen.add(id)
        yield id
