"""What the names of an export's files and folders say about its pages' ancestry."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from agent.sources.files import MARKDOWN, split_suffix
from agent.sources.ids import split_id
from agent.sources.shapes import UNTITLED

WRAPPER = re.compile(r"(?:^|_)Export(?:Block)?-[0-9a-f-]{36}(?:-Part-\d+)?", re.I)


@dataclass(frozen=True, slots=True)
class Ancestor:
    name: str
    id: str | None = None
    file: str | None = None
    """The Markdown file that holds its true title. A database or a plain folder has none."""
    table: str | None = None
    """A database's CSV file."""

    @property
    def is_database(self) -> bool:
        return bool(self.id) and not self.file


@lru_cache(maxsize=1024)
def name_and_id(file: str) -> tuple[str, str | None]:
    name, id = split_id(split_suffix(file.rpartition("/")[2])[0])
    return name or UNTITLED, id


class FolderTree:
    """Pairs each folder with the page or database whose children it holds."""

    def __init__(self, files: Iterable[str]) -> None:
        self._folders: set[str] = set()
        self._owners: dict[str, list[Ancestor]] = {}
        self._chains: dict[str, tuple[Ancestor, ...]] = {"": ()}
        for file in files:
            suffix = split_suffix(file)[1]
            if suffix not in (*MARKDOWN, ".csv"):
                continue
            name, id = name_and_id(file)
            owner = (
                Ancestor(name, id, file) if suffix in MARKDOWN else Ancestor(name, id, None, file)
            )
            prefix = _unwrapped(file[: file.rfind("/") + 1])
            self._folders.add(prefix)
            # A folder ends in the id, in the id's two ends, or in nothing.
            keys = [id, f"{prefix}{name} {_ends(id)}"] if id else []
            for key in [*keys, prefix + name]:
                self._owners.setdefault(key, []).append(owner)

    def ancestors(self, file: str) -> tuple[Ancestor, ...]:
        """Root first. Above a Notion page, a folder that is no page (a teamspace) is left out."""
        chain = self._chain(file.rpartition("/")[0])
        return tuple(a for a in chain if a.id) if name_and_id(file)[1] else chain

    def _chain(self, folder: str) -> tuple[Ancestor, ...]:
        if folder not in self._chains:
            parent, _, last = folder.rpartition("/")
            chain = self._chain(parent)
            if not WRAPPER.search(last):
                chain += (self._owner(_unwrapped(folder), last),)
            self._chains[folder] = chain
        return self._chains[folder]

    def _owner(self, folder: str, last: str) -> Ancestor:
        name, id = split_id(last)

        def doubt(owner: Ancestor) -> tuple[bool, bool]:
            # Among pages of one name, a page with a marked folder does not own the bare one.
            return f"{folder} {_ends(owner.id or '')}/" in self._folders, owner.file is None

        owners = self._owners.get(id or folder.rstrip(), [])
        return min(owners, key=doubt, default=Ancestor(name or UNTITLED, id))


def _ends(id: str) -> str:
    return f"{id[:4]}-{id[-4:]}"


def _unwrapped(path: str) -> str:
    """The parts of one export unpack into folders of their own, which are one tree."""
    return "/".join(part for part in path.split("/") if not WRAPPER.search(part))
