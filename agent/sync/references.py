"""What a page takes from other objects, and how to tell that any of it has changed."""

import json
from collections.abc import Callable
from typing import TypeVar

from agent.hashing import sha256
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.values import Names
from agent.sync.items import HIDDEN, Ancestry, is_settled
from agent.sync.workspace import Workspace

T = TypeVar("T")
IN_PROPERTY = "property"
"""Marks a page that only a property names. A listing shows its changes, so it is not watched."""


class References:
    """One page's references. Unless we insist, what was missing last time is not asked for."""

    def __init__(self, workspace: Workspace, insist: bool) -> None:
        self._workspace, self._insist = workspace, insist
        self._ancestries: dict[tuple[str, str], Ancestry] = {}
        self.unsettled = False
        """A synced block was read in the minute of its source's last edit."""
        self.problems: list[str] = []

    async def _ancestry(self, kind: str, id: str) -> Ancestry:
        if (kind, id) not in self._ancestries:
            self._ancestries[kind, id] = await self._workspace.ancestry(kind, id, self._insist)
        return self._ancestries[kind, id]

    async def resolve(self, convert: Callable[[Names], T]) -> T:
        """Convert once to learn which names are wanted, and again when they have been found."""
        wanted: dict[tuple[str, str], None] = {}

        def note(kind: str, id: str, given: str | None) -> str:
            wanted[kind, id] = None
            return ""

        result = convert(note)
        for kind, id in wanted:
            await self._ancestry(kind, id)
        return convert(self._name) if wanted else result

    def _name(self, kind: str, id: str, given: str | None) -> str:
        ancestry = self._ancestries[kind, id]
        if ancestry.status in HIDDEN or (ancestry.status == "gone" and self._was_shared(id)):
            return ""
        if given is None and ancestry.status == "unknown":
            raise RequestFailed(f"a {kind} that it refers to could not be read: {ancestry.error}")
        if given is None and ancestry.status != "gone":
            return ancestry.line[0][1].title
        return given or ""

    def _was_shared(self, id: str) -> bool:
        """A parent's block goes on giving the title of a child that was unshared."""
        known = self._workspace.known.get(id)
        return bool(known and (known.state != "absent" or known.parent))

    def unreadable_databases(self) -> list[str]:
        gone = [
            kind for (kind, _), ancestry in self._ancestries.items() if ancestry.status == "gone"
        ]
        return ["linked or unshared database"] * gone.count("database")

    async def may_copy(self, source: str) -> bool:
        """A synced block is read only if it is certain that its source is not excluded."""
        ancestry = await self._ancestry("block", source)
        if ancestry.status == "unknown":
            raise RequestFailed(ancestry.error)
        if ancestry.status == "gone":
            self.problems.append("unreadable block (synced_block)")
        elif page := ancestry.page():
            self.unsettled |= not is_settled(page[1].stamp, self._workspace.api.now)
        return ancestry.status in ("inside", "outside")

    def pages(self) -> list[str]:
        return [id for kind, id in self._ancestries if kind == "page"]

    def dump(self) -> str:
        ancestries = self._ancestries.items()
        return json.dumps(
            [[kind, id, _signature(kind, ancestry)] for (kind, id), ancestry in ancestries]
        )

    async def changes(self, dumped: str, only_copies: bool) -> tuple[bool, bool]:
        """Whether anything differs from `dumped`, and whether copied text is now excluded."""
        changed = leaks = False
        for kind, id, signature in json.loads(dumped):
            if kind == IN_PROPERTY or (only_copies and kind != "block"):
                continue
            ancestry = await self._ancestry(kind, id)
            if ancestry.status != "unknown" and (now := _signature(kind, ancestry)) != signature:
                changed, leaks = True, leaks or (kind == "block" and now in HIDDEN)
        return changed, leaks


def with_properties(dumped: str, pages: list[str]) -> str:
    kept = [entry for entry in json.loads(dumped) if entry[0] != IN_PROPERTY]
    return json.dumps(kept + [[IN_PROPERTY, id, ""] for id in pages])


def _signature(kind: str, ancestry: Ancestry) -> str:
    if ancestry.status not in ("inside", "outside"):
        return ancestry.status
    if kind != "block":
        item = ancestry.line[0][1]
        return sha256(f"{item.title} {item.parent}")[:12]
    page = ancestry.page()
    return f"{page[0][:8]} {page[1].stamp}" if page else ""
