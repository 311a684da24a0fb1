"""Notion's objects as a sync holds them, and their ancestry."""

import json
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from agent.redact.pages import hide_title
from agent.sources.ids import plain_id
from agent.sources.notion.values import Json, title_property
from agent.sources.shapes import UNTITLED

SETTLE_SECONDS = 70  # Stamps are floored to the minute; the rest is for Notion's own clocks.
HIDDEN = ("excluded", "withheld")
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
    """A page's properties or a data source's, compressed: 50,000 rows wait here to be read."""
    archived: bool = False
    sources: int = 0
    error: str = ""

    def properties(self) -> Json:
        return json.loads(zlib.decompress(self.packed)) if self.packed else {}


class Ancestry(NamedTuple):
    status: Literal["inside", "outside", "excluded", "withheld", "gone", "unknown"]
    """Outside: readable, but not under notion.roots. Withheld: an ancestor is not shared, and
    may lie under an excluded page. Unknown: a request for it failed."""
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


def parent_of(obj: Json) -> tuple[str, str | None]:
    """The kind and id of what an object hangs in."""
    parent = obj.get("parent") or {}
    for kind in _PARENTS[obj["object"] == "data_source" :]:
        if id := parent.get(f"{kind}_id"):
            return kind, plain_id(id)
    return "", None


def is_settled(stamp: str, read_at: float) -> bool:
    """Whether the stamp's minute was over, so that any later edit changes the stamp."""
    return bool(stamp) and datetime.fromisoformat(stamp).timestamp() + SETTLE_SECONDS <= read_at


def page_title(properties: Json) -> str:
    name, title = title_property(properties)
    return hide_title(title, name) or UNTITLED
