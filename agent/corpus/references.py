"""What a page takes from other objects, and how to tell that any of it has changed."""

import json
from collections.abc import Callable
from typing import TypeVar

from agent.corpus.exclusions import fingerprint
from agent.corpus.workspace import Place, Workspace, is_settled
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.values import Names

T = TypeVar("T")
_EXCLUDED = "excluded"


class References:
    """One page's references. Unless we insist, what was missing last time is not asked for."""

    def __init__(self, workspace: Workspace, insist: bool) -> None:
        self._workspace, self._insist = workspace, insist
        self._places: dict[tuple[str, str], Place] = {}
        self.unsettled = False
        """A synced block was read in the minute of its source's last edit."""
        self.problems: list[str] = []

    async def _place(self, kind: str, id: str) -> Place:
        if (kind, id) not in self._places:
            self._places[kind, id] = await self._workspace.place(kind, id, self._insist)
        return self._places[kind, id]

    async def resolve(self, convert: Callable[[Names], T]) -> T:
        """Convert once to learn which names are wanted, and again when they have been found."""
        wanted: dict[tuple[str, str], None] = {}

        def note(kind: str, id: str, given: str | None) -> str:
            wanted[kind, id] = None
            return ""

        result = convert(note)
        for kind, id in wanted:
            await self._place(kind, id)
        return convert(self._name) if wanted else result

    def _name(self, kind: str, id: str, given: str | None) -> str:
        place = self._places[kind, id]
        if place.status == "excluded":
            return ""
        if given is None and place.status == "unknown":
            raise RequestFailed(f"a {kind} that it refers to could not be read: {place.error}")
        if given is None and place.status != "gone":
            return place.line[0][1].title
        return given or ""

    def unreadable_databases(self) -> list[str]:
        gone = [kind for (kind, _), place in self._places.items() if place.status == "gone"]
        return ["linked or unshared database"] * gone.count("database")

    async def may_copy(self, source: str) -> bool:
        """A synced block is read only if it is certain that its source is not excluded."""
        place = await self._place("block", source)
        if place.status == "unknown":
            raise RequestFailed(place.error)
        if place.status == "gone":
            self.problems.append("unreadable block (synced_block)")
        elif page := place.page():
            self.unsettled |= not is_settled(page[1].stamp, self._workspace.api.now)
        return place.status in ("inside", "outside")

    def dump(self) -> str:
        places = self._places.items()
        return json.dumps([[kind, id, _signature(kind, place)] for (kind, id), place in places])

    async def changes(self, dumped: str) -> tuple[bool, bool]:
        """Whether anything differs from `dumped`, and whether copied text is now excluded."""
        changed = leaks = False
        for kind, id, signature in json.loads(dumped):
            place = await self._place(kind, id)
            if place.status != "unknown" and (now := _signature(kind, place)) != signature:
                changed, leaks = True, leaks or (kind == "block" and now == _EXCLUDED)
        return changed, leaks


def _signature(kind: str, place: Place) -> str:
    if place.status not in ("inside", "outside"):
        return place.status
    if kind != "block":
        item = place.line[0][1]
        return fingerprint(f"{item.title} {item.parent}")[:12]
    page = place.page()
    return f"{page[0][:8]} {page[1].stamp}" if page else ""
