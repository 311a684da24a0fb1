"""Finds what was edited since the last sync, from the newest end of search."""

import json
from collections.abc import Callable, Collection, Mapping

from agent.corpus.exclusions import climb
from agent.corpus.sync_index import Record
from agent.sources.ids import plain_id
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.listings import by_edit
from agent.sources.notion.values import Json
from agent.sync.discovery import Discovery, search_error
from agent.sync.items import is_settled, parent_of
from agent.sync.workspace import Workspace


class RecentDiscovery(Discovery):
    """It takes no page for gone because search did not give it."""

    def __init__(
        self,
        workspace: Workspace,
        on_listed: Callable[[int], None],
        records: Mapping[str, Record],
        failed: Collection[str],
        since: float,
    ) -> None:
        super().__init__(workspace, on_listed)
        self._records, self._failed, self._since = records, failed, since
        self._whole_search = False

    async def start(self, allow_removals: bool) -> list[str]:
        try:
            await self._search()
        except RequestFailed as failure:
            raise search_error(failure) from None
        pages = await self.explore()
        return list(dict.fromkeys([*pages, *self._copies(set(pages))]))

    async def _search(self) -> None:
        """All of a response is compared with the mirror, since search shows an edit late."""
        is_recent = True
        async for response in by_edit(self._api, "descending"):
            for obj in response["results"]:
                id, stamp = plain_id(obj["id"]), obj.get("last_edited_time", "")
                if "parent" in obj:
                    self._consider(id, obj)
                elif is_recent:
                    stamp = (await self.workspace.find(obj["object"], id)).stamp
                is_recent &= not is_settled(stamp, self._since)
            if not is_recent:
                return

    def _consider(self, id: str, obj: Json) -> None:
        if self._is_due(id, obj["object"], obj.get("last_edited_time", ""), parent_of(obj)[1]):
            self._see(obj)
            if (known := self.workspace.known.get(id)) and known.state == "deleted":
                self._doubtful[id] = obj["object"]

    def _is_due(self, id: str, kind: str, stamp: str, parent: str | None) -> bool:
        known, record = self.workspace.known.get(id), self._records.get(id)
        if record and known:
            return record.stamp != stamp or known.parent != parent
        is_edited = id in self._failed or not is_settled(stamp, self._since)
        return not known or (kind == "page" and is_edited)

    async def _follow(self, id: str) -> None:
        item = self.workspace.items[id]
        if item.state == "trashed" or self._is_due(id, item.kind, item.stamp, item.parent):
            await super()._follow(id)

    def _copies(self, edited: set[str]) -> list[str]:
        """The pages that show a synced block of an edited page."""
        if not edited:
            return []
        parents = {id: known.parent for id, known in self.workspace.known.items() if known.parent}

        def is_edited(block: str) -> bool:
            return next((id for id in climb(parents, block) if id in self._records), None) in edited

        return [
            record.id
            for record in self._records.values()
            if any(kind == "block" and is_edited(id) for kind, id, _ in json.loads(record.depends))
        ]
