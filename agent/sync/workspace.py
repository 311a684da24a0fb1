"""What one sync knows of the workspace: each object, where it hangs, and whether it is wanted."""

import asyncio
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from agent.config import Config
from agent.corpus.exclusions import excluded_pages
from agent.corpus.listing import climb
from agent.corpus.sync_index import Known, known_objects
from agent.hashing import sha256
from agent.redact.pages import hide_title
from agent.sources.ids import parse_ids, plain_id
from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.values import Json, as_given, rich_text, title_property, writable
from agent.sources.shapes import UNTITLED

SETTLE_SECONDS = 70  # Stamps are floored to the minute; the rest is for Notion's own clocks.
_PARENTS = ("data_source", "database", "page", "block")


@dataclass(slots=True)
class Item:
    kind: str
    state: Literal["live", "trashed", "absent", "failed"] = "live"
    parent: str | None = None
    parent_kind: str = ""
    title: str = ""
    stamp: str = ""
    packed: bytes = b""
    """A page's properties, compressed: 50,000 rows of them wait here to be read."""
    sources: int = 0
    error: str = ""

    def properties(self) -> Json:
        return json.loads(zlib.decompress(self.packed)) if self.packed else {}


class Ancestry(NamedTuple):
    status: Literal["inside", "outside", "excluded", "gone", "unknown"]
    """Outside: readable, but not under notion.roots. Unknown: a request for it failed."""
    line: list[tuple[str, Item]]
    """The object and its readable ancestors, nearest first."""
    error: str = ""

    def titles(self) -> list[str]:
        """The page's path, root first. A data source is a level only beside others."""
        above = [item for _, item in self.line[1:]] + [Item("")]
        return [
            item.title
            for (_, item), parent in zip(self.line, above, strict=False)
            if item.kind != "block" and not (item.kind == "data_source" and parent.sources == 1)
        ][::-1]

    def page(self) -> tuple[str, Item] | None:
        """The nearest object that is no block."""
        return next((entry for entry in self.line if entry[1].kind != "block"), None)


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
        self._parents = {id: known.parent for id, known in self.known.items() if known.parent}
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def see(self, obj: Json) -> None:
        """Take in a whole object from a listing or a request."""
        kind, id = obj["object"], plain_id(obj["id"])
        item = Item(kind, "trashed" if obj.get("in_trash") else "live")
        item.stamp = obj.get("last_edited_time", "")
        parent = obj.get("parent") or {}
        for parent_kind in _PARENTS[kind == "data_source" :]:
            if parent_id := parent.get(f"{parent_kind}_id"):
                item.parent, item.parent_kind = plain_id(parent_id), parent_kind
                break
        if kind == "page":
            item.title = page_title(obj.get("properties") or {})
            item.packed = zlib.compress(json.dumps(obj.get("properties") or {}).encode(), 1)
        elif kind == "user":
            item.title = writable(obj.get("name") or "")
        elif kind != "block":
            item.title = rich_text(obj.get("title"), as_given, links=False).strip() or UNTITLED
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
        return Ancestry("outside" if self.roots and self.roots.isdisjoint(ids) else "inside", line)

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


def is_settled(stamp: str, read_at: float) -> bool:
    """Whether the stamp's minute was over, so that any later edit changes the stamp."""
    return bool(stamp) and datetime.fromisoformat(stamp).timestamp() + SETTLE_SECONDS <= read_at


def page_title(properties: Json) -> str:
    name, title = title_property(properties)
    return hide_title(title, name) or UNTITLED
