"""Finds a workspace's pages. Search is only a start: it lags, shifts, and stops at 10,000."""

from collections import defaultdict
from collections.abc import Callable

from agent.errors import AgentError, InputError
from agent.sources.ids import plain_id
from agent.sources.notion import listings
from agent.sources.notion.api import SHARE_STEPS, TOKEN_STEPS, RequestFailed, unreachable
from agent.sources.notion.pacing import each
from agent.sources.notion.values import Json
from agent.sync.items import Item
from agent.sync.removals import confirm_missing
from agent.sync.workspace import Workspace


class Discovery:
    def __init__(self, workspace: Workspace, on_listed: Callable[[int], None]) -> None:
        self.workspace, self._api, self._on_listed = workspace, workspace.api, on_listed
        self.notes: list[str] = []
        self.failures: dict[str, str] = {}
        """Why the rows of a database, or the results of search, could not all be listed."""
        self._whole_search = True
        self._doubtful: dict[str, str] = {}
        self._rows: dict[str, set[str]] = defaultdict(set)
        self._pages: list[str] = []
        self._wikis: set[str] = set()
        self._lists_archived = True

    async def start(self, allow_removals: bool) -> list[str]:
        """The ids of all pages that listings give or that are mirrored, wanted or not."""
        workspace = self.workspace
        await self._search()
        for id in workspace.mirrored:
            if (known := workspace.known.get(id)) and known.parent:
                self._rows[known.parent].add(id)
        await each(workspace.roots, self._find_root)
        databases = [
            id for id, k in workspace.known.items() if k.kind == "database" and k.state == "live"
        ]
        await each(databases, lambda id: workspace.find("database", id))
        pages = await self.explore()
        if not self._whole_search:
            await self._list_siblings()
        await confirm_missing(workspace, allow_removals)
        pages += await self.explore()
        if not workspace.mirrored and not any(i.state == "live" for i in workspace.items.values()):
            raise InputError(f"Nothing is shared with this integration. To share:{SHARE_STEPS}")
        self.notes += [
            f"notion.exclude names {id}, which is not among the shared pages."
            for id in sorted(workspace.excluded)
            if (workspace.items.get(id) or Item("", "absent")).state == "absent"
        ]
        return pages

    async def explore(self) -> list[str]:
        """Follow up all that was newly seen, and return the pages among it."""
        workspace = self.workspace
        while workspace.new or self._doubtful:
            doubtful, self._doubtful = self._doubtful, {}
            await each(doubtful.items(), lambda entry: workspace.fetch(entry[1], entry[0]))
            new, workspace.new = workspace.new, []
            await each(new, self._follow)
        pages, self._pages = self._pages, []
        return pages

    def _see(self, obj: Json) -> None:
        id = plain_id(obj["id"])
        if "parent" in obj:
            self.workspace.see(obj)
            self._doubtful.pop(id, None)
        elif id not in self.workspace.items:
            self._doubtful[id] = obj["object"]
        self._on_listed(len(self.workspace.items))

    async def _search(self) -> None:
        workspace = self.workspace
        try:
            self._whole_search = await listings.search(self._api, self._see)
            if not self._whole_search and not workspace.roots:
                self.notes.append(
                    "Notion's search stops at 10,000 results. The other pages are found through "
                    "their parents, so a top-level page may be missed with all below it. To be "
                    "sure, list the top-level pages in notion.roots."
                )
        except RequestFailed as failure:
            if failure.status == 403 or not workspace.items:
                raise search_error(failure) from None
            self._whole_search, self.failures["search"] = False, str(failure)
        for id, item in workspace.items.items():
            if item.kind == "page" and item.parent_kind == "data_source" and item.parent:
                self._rows[item.parent].add(id)
            if (known := workspace.known.get(id)) and known.state == "deleted":
                self._doubtful[id] = item.kind  # Search goes on listing a page for a while.

    async def _find_root(self, id: str) -> None:
        workspace = self.workspace
        item = workspace.items.get(id)
        for kind in ("page", "database", "data_source"):
            if item is None or item.state == "absent":
                item = await workspace.fetch(kind, id)
        if item and item.state in ("absent", "trashed"):
            message = f"notion.roots names {id}, which is deleted or not shared."
            if id not in workspace.known:
                raise InputError(f"{message} Check the link, or share the page:{SHARE_STEPS}")
            self.notes.append(message)

    async def _follow(self, id: str) -> None:
        workspace = self.workspace
        item = workspace.items[id]
        if item.kind == "page":
            await workspace.ancestry(item.kind, id)
            self._pages.append(id)
        elif item.kind in ("database", "data_source"):
            ancestry = await workspace.ancestry(item.kind, id)
            if ancestry.status == "unknown":
                self.failures[id] = ancestry.error
            elif ancestry.status == "inside" and item.kind == "data_source":
                await self._query(id)
            # A page that is turned into a wiki keeps its id and its text, as a database's.
            columns = (column.get("type") for column in item.properties().values())
            wiki = id if id in workspace.mirrored else "verification" in columns and item.parent
            if wiki and wiki not in self._wikis:
                self._wikis.add(wiki)
                self._pages.append(wiki)

    async def _query(self, source: str) -> None:
        workspace, unseen = self.workspace, self._rows.pop(source, set())

        def see(row: Json) -> None:
            self._see(row)
            unseen.discard(plain_id(row["id"]))

        for archived in (False, True):
            is_due = unseen or workspace.full or source not in workspace.known
            if archived and not (is_due and self._lists_archived):
                break
            try:
                if not await listings.query(self._api, source, see, archived):
                    self.notes.append(
                        f"Data source {source} got over 10,000 rows in one minute, and Notion "
                        "lists only the first and last 10,000 of those. Search may find the rest."
                    )
            except RequestFailed as failure:
                if archived and failure.refused:  # `is_archived` is in no published schema.
                    self._lists_archived = failure.status != 400
                elif not failure.refused or await self._is_still_shared(source):
                    self.failures[source] = str(failure)
                    if not archived:
                        return
                else:
                    break
        # Search still lists these rows, and their database does not.
        self._doubtful.update((id, "page") for id in unseen if id in workspace.items)

    async def _is_still_shared(self, source: str) -> bool:
        """Search goes on listing a data source for a while after it is gone."""
        item = self.workspace.items[source]
        if item.parent and (await self.workspace.find(item.parent_kind, item.parent)).sources:
            return True
        return (await self.workspace.fetch("data_source", source)).state in ("live", "failed")

    def take_children(self, blocks: list[Json]) -> None:
        """Where search stops short, a `child_page` block saves the request for the page."""
        workspace = self.workspace
        for block in blocks if not self._whole_search else ():
            id = plain_id(block["id"])
            known = workspace.known.get(id)
            if "child_page" not in block or id in workspace.items:
                continue
            if (not known or known.state == "live") and not self._in_database(block):
                title = [{"plain_text": block["child_page"].get("title")}]
                properties = {"title": {"id": "title", "type": "title", "title": title}}
                workspace.see({**block, "object": "page", "properties": properties})

    def _in_database(self, block: Json) -> bool:
        """A page below a wiki has properties that its block does not show."""
        parent = block.get("parent") or {}
        at: str | None = plain_id(str(parent.get(parent.get("type", ""))))
        seen = set()
        while at and at not in seen:
            seen.add(at)
            above = self.workspace.items.get(at) or self.workspace.known.get(at) or Item("")
            if above.kind == "data_source":
                return True
            at = above.parent
        return False

    async def _list_siblings(self) -> None:
        """One listing of a parent's children shows up to 100 pages that search did not reach."""
        workspace = self.workspace

        async def list_children(parent: str) -> None:
            known, unlisted = workspace.known.get(parent), self._rows[parent] - listed
            if known and known.kind in ("page", "block") and len(unlisted) > 2:
                try:
                    self.take_children(
                        await listings.collect(self._api, f"blocks/{parent}/children")
                    )
                except RequestFailed:
                    return  # Each of the pages is then asked for by itself.

        listed = set(workspace.items)
        await each(list(self._rows), list_children)


def search_error(failure: RequestFailed) -> AgentError:
    if failure.status == 403:
        return InputError(f"The integration may not read content. {failure}.{TOKEN_STEPS}")
    return unreachable(failure)
