"""Where each page and attached file of an export belongs, by its folders or else by links."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from urllib.parse import unquote

from agent.sources.documents import is_document, is_readable
from agent.sources.ids import TARGET_END
from agent.sources.rows import Table, row_key, stated_title
from agent.sources.tree import Ancestor, FolderTree, name_and_id

MAX_DEPTH = 100
_TARGET = r"[^\s\]]{0,4000}?" + TARGET_END
_LABEL = r"\[(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+\]\("
_CHILD_LINK = re.compile(rf"^[^\w\[\n]*+(?:\d+\. )?{_LABEL}{_TARGET} *+$", re.M)
_LINK_OR_RELATION = re.compile(rf"(?:{_LABEL}|(?<=[:,] )[^:,\n]{{1,200}}? \(){_TARGET}")
_PAGE_ID = re.compile(TARGET_END)
_FILE_LINK = re.compile(r"\]\(<([^<>\n]++)>\)|(?:\]\(|(?<=[:,] ))([^\s\]]++)")


def linked_ids(source: str) -> set[str]:
    return set(_PAGE_ID.findall(source))


def without_links(source: str, ids: Collection[str]) -> str:
    """A link or a relation shows its page's title."""
    return _LINK_OR_RELATION.sub(lambda link: "" if link[1] in ids else link[0], source)


class Outline:
    def __init__(
        self, sources: Mapping[str, str], others: Iterable[str], tables: Mapping[str, Table]
    ) -> None:
        self._sources, self._tree = sources, FolderTree([*sources, *others])
        self._tables = tables
        self._nodes = {id: Ancestor(t.name, id, None, t.file) for id, t in tables.items()}
        for file in sources:
            name, id = name_and_id(file)
            if id:
                self._nodes[id] = Ancestor(name, id, file)
        self._chains = {
            id: self._tree.ancestors(node.file or node.table or "")
            for id, node in self._nodes.items()
        }
        self._holders: dict[str, list[str]] = defaultdict(list)
        self.is_flat = not any(self._chains.values())
        """Notion can export without folders."""
        if self.is_flat:
            self._place_by_links()

    def ancestors(self, file: str) -> tuple[Ancestor, ...]:
        """Root first."""
        id = name_and_id(file)[1] or ""
        return (
            self._chains[id] if self.is_flat and id in self._chains else self._tree.ancestors(file)
        )

    def possible_ancestors(self, id: str) -> list[str]:
        """Without folders, a child and a link to a page look alike."""
        found, seen = [id], {id}
        for below in found:
            found += [above for above in self._holders.get(below, ()) if above not in seen]
            seen.update(self._holders.get(below, ()))
        return found[1:]

    def _place_by_links(self) -> None:
        children: dict[str, list[str]] = defaultdict(list)
        listing: dict[str, list[str]] = defaultdict(list)
        for id, table in self._tables.items():
            for key in {row_key(row[0]) for row in table.rows}:
                listing[key].append(id)
        for id, node in self._nodes.items():
            if source := self._sources.get(node.file or ""):
                self._holders[id] += listing.get(row_key(stated_title(source)), ())
                for child in dict.fromkeys(_CHILD_LINK.findall(source)):
                    if child in self._nodes and child != id:
                        self._holders[child].append(id)
        for id, holders in self._holders.items():
            databases = [holder for holder in holders if holder in self._tables]
            for holder in databases or holders:
                children[holder].append(id)
        placed: set[str] = set()
        # Pages that link to each other in a ring come last, and the first of them is the top.
        for top in sorted(
            self._nodes, key=lambda id: (bool(self._holders.get(id)), -len(children[id]))
        ):
            queue = [top] if top not in placed else []
            placed.add(top)
            for id in queue:
                for child in children[id]:
                    if child not in placed and len(self._chains[id]) < MAX_DEPTH:
                        placed.add(child)
                        self._chains[child] = (*self._chains[id], self._nodes[id])
                        queue.append(child)
        self._hold_by_mentions()

    def _hold_by_mentions(self) -> None:
        """A page that nothing holds may lie under any page that links to it, unless above it."""
        tops = {id for id, chain in self._chains.items() if not chain}
        for id, node in self._nodes.items():
            own_top = next((above.id for above in self._chains[id]), id)
            for top in (linked_ids(self._sources.get(node.file or "", "")) & tops) - {own_top}:
                self._holders[top].append(id)

    def attachments(self, files: Iterable[str]) -> dict[str | None, list[tuple[str, str]]]:
        """For each page's file, its documents and their names. Under None, those of no page."""
        owners: dict[str, str | None] = {}
        for file in filter(is_document, files):
            above = self._tree.ancestors(file)
            owners[file] = above[-1].file if above and above[-1].id else None
        for page, source in self._sources.items() if None in owners.values() else ():
            for target in ("".join(found) for found in _FILE_LINK.findall(source)):
                # Brackets in a target are bare, so any of them may be the one that ends the link.
                for end in [*(m.start() for m in re.finditer("[),#]", target[:1000])), len(target)]:
                    path = posixpath.join(posixpath.dirname(page), unquote(target[:end]))
                    if owners.get(file := posixpath.normpath(path), "") is None:
                        owners[file] = page
        found: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
        for file, owner in sorted(owners.items()):
            if owner or is_readable(file):
                found[owner].append((file, file.rpartition("/")[2]))
        return found
