"""What one sync knows of the workspace: each object, where it hangs, and whether it is wanted."""

import asyncio
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator

from agent.config import Config
from agent.corpus.exclusions import climb, excluded_pages
from agent.corpus.sync_index import Known, known_objects
from agent.hashing import sha256
from agent.sources.ids import parse_ids, plain_id
from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.values import Json, title_text
from agent.sources.shapes import UNTITLED, writable
from agent.sync.items import Ancestry, Item, is_settled, page_title, parent_of


class Workspace:
    def __init__(self, api: Api, config: Config, mirrored: Collection[str], full: bool) -> None:
        self.api, self.mirrored, self.full = api, set(mirrored), full
        self.roots = parse_ids(config.notion.roots, "notion.roots")
        self.excluded = parse_ids(config.notion.exclude, "notion.exclude")
        self.known = known_objects(config.corpus.dir)
        self.items: dict[str, Item] = {}
        self.new: list[str] = []
        """Ids that joined `items` since this list was last emptied."""
        self._forgotten = excluded_pages(config.corpus.dir)
        self.hides_anything = bool(self.excluded or self._forgotten)
        self.fetched: set[str] = set()
        """Ids that Notion was asked for by name. Unlike a listing, that answer never lags."""
        self._schemas: dict[str, Json] = {}
        self._parents = {id: known.parent for id, known in self.known.items() if known.parent}
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def see(self, obj: Json) -> None:
        """Take in a whole object from a listing or a request."""
        kind, id = obj["object"], plain_id(obj["id"])
        item = Item(kind, "trashed" if obj.get("in_trash") else "live")
        item.stamp = obj.get("last_edited_time", "")
        item.parent_kind, item.parent = parent_of(obj)
        if kind in ("page", "data_source"):
            item.packed = zlib.compress(json.dumps(obj.get("properties") or {}).encode(), 1)
        if kind == "page":
            item.title = page_title(obj.get("properties") or {})
            item.archived = bool(obj.get("is_archived"))
        elif kind == "user":
            item.title = writable(obj.get("name") or "")
        elif kind != "block":
            item.title = title_text(obj.get("title")) or UNTITLED
        if self.is_forgotten(id):  # Its children stay, and their paths must not name it.
            item.title = UNTITLED
        for source in obj.get("data_sources") or ():
            item.sources += 1
            if (source_id := plain_id(source["id"])) not in self.items:
                title = writable(source.get("name") or "").strip() or UNTITLED
                self._put(source_id, Item("data_source", "live", id, kind, title))
        self._put(id, item)

    def _put(self, id: str, item: Item) -> None:
        if id not in self.items:
            self.new.append(id)
        self.items[id] = item

    async def find(self, kind: str, id: str, insist: bool = True) -> Item:
        """An object, fetched if no listing gave it. Unless we insist, the missing stay missing."""
        if id not in self.items:
            known = self.known.get(id)
            if known and known.state != "live" and not insist:
                return Item(kind, "absent")
            async with self._fetching[id]:
                if id not in self.items and not (kind == "block" and await self._recall(id)):
                    await self.fetch(kind, id)
            self._fetching.pop(id, None)
        return self.items[id]

    async def fetch(self, kind: str, id: str) -> Item:
        """Ask Notion for the object itself. Only this confirms that a page is gone."""
        self.fetched.add(id)
        try:
            obj = await self.api.request("GET", f"{kind}s/{id}")
            if kind != "user" and "parent" not in obj:
                raise RequestFailed("Notion gave only the id", 403)
            self.see(obj)
        except RequestFailed as failure:
            # A page that was turned into a wiki is a database now.
            maybe_wiki = failure.status == 400 and kind == "page"
            if maybe_wiki and (await self.fetch("database", id)).state == "live":
                return self.items[id]
            absent = failure.status == 404 or (failure.refused and id not in self.mirrored)
            self._put(id, Item(kind, "absent" if absent else "failed", error=str(failure)))
        return self.items[id]

    async def schema(self, source: str) -> Json:
        """A data source's columns. Search gives them, but a database's list of sources does not."""
        if source not in self._schemas:
            item = await self.find("data_source", source)
            async with self._fetching[f"schema {source}"]:
                if source not in self._schemas:
                    self._schemas[source] = await self._fetch_schema(source, item)
        return self._schemas[source]

    async def _fetch_schema(self, source: str, item: Item) -> Json:
        if item.state == "failed":
            raise RequestFailed(item.error)
        if item.packed or item.state != "live":
            return item.properties()
        try:
            return (await self.api.request("GET", f"data_sources/{source}")).get("properties") or {}
        except RequestFailed as failure:
            if failure.refused:
                return {}
            raise

    async def _recall(self, block: str) -> bool:
        """A block stays where it was for as long as its page's stamp does."""
        known = self.known.get(block)
        if self.full or not (known and known.stamp and known.parent in self.known):
            return False
        above = (id for id in climb(self._parents, block) if id in self.known)
        page = next((id for id in above if self.known[id].kind != "block"), None)
        if not page or (await self.find(self.known[page].kind, page)).stamp != known.stamp:
            return False
        self._put(block, Item("block", "live", known.parent, self.known[known.parent].kind))
        return True

    def is_forgotten(self, id: str) -> bool:
        return bool(self._forgotten) and sha256(id) in self._forgotten

    async def ancestry(self, kind: str, id: str, insist: bool = True) -> Ancestry:
        line: list[tuple[str, Item]] = []
        ids, at = set(), id
        while True:
            ids.add(at)
            item = await self.find(kind, at, insist or at != id)
            if item.state in ("absent", "failed"):
                ids.update(climb(self._parents, at))  # Where it last hung may be excluded.
                break
            line.append((at, item))
            if not item.parent or item.parent in ids:
                break
            kind, at = item.parent_kind, item.parent

        page = next((at for at, entry in line if entry.kind != "block"), at)
        if not self.excluded.isdisjoint(ids) or self.is_forgotten(page):
            return Ancestry("excluded", line)
        if any(entry.state == "trashed" for _, entry in line):
            return Ancestry("gone", line)
        if item.state == "failed":
            return Ancestry("unknown", line, item.error)
        if not line:
            return Ancestry("gone", line)
        if item.state == "absent" and await self._may_lie_under_exclusion(line):
            return Ancestry("withheld", line)
        return Ancestry("outside" if self.roots and self.roots.isdisjoint(ids) else "inside", line)

    async def _may_lie_under_exclusion(self, line: list[tuple[str, Item]]) -> bool:
        """Not if it is a root, or if all that is excluded lies below the same parent."""
        if self.roots.intersection(id for id, _ in line):
            return False
        unshared = line[-1][1].parent
        for id in self.excluded:
            seen, item = {id}, await self.find_any(id)
            while item.state in ("live", "trashed") and item.parent and item.parent not in seen:
                seen.add(item.parent)
                item = await self.find(item.parent_kind, item.parent)
            if unshared not in seen:
                return True
        return False

    async def find_any(self, id: str) -> Item:
        """A page, database or data source that the user named by its id alone."""
        async with self._fetching[f"any {id}"]:
            if id not in self.items:
                for kind in ("page", "database", "data_source"):
                    if (await self.fetch(kind, id)).state != "absent":
                        break
        return self.items[id]

    def memories(self, gone: Collection[str]) -> Iterator[tuple[str, Known]]:
        """What the index should know better. `gone` holds the pages confirmed to be gone."""
        for id, item in self.items.items():
            old = self.known.get(id) or Known(item.kind, None, "absent")
            if item.state == "failed":
                new = old if id in self.known else Known(item.kind, None, "live")
            elif item.state == "absent":
                deleted = id in gone or old.state == "deleted"
                new = Known(item.kind, old.parent, "deleted" if deleted else "absent")
            elif item.state == "trashed" or id in gone:
                new = Known(item.kind, item.parent, "deleted")
            else:
                new = Known(item.kind, item.parent, "live", self._page_stamp(item))
            if new != self.known.get(id):
                yield id, new

    def _page_stamp(self, block: Item) -> str:
        item: Item | None = block
        for _ in self.items:
            if item is None or item.kind != "block":
                break
            item = self.items.get(item.parent or "")
        if item is None or item is block or not is_settled(item.stamp, self.api.began):
            return ""
        return item.stamp
