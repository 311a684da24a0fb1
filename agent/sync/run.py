"""One sync: discover, remove what is confirmed gone, read what changed."""

import asyncio
import heapq
import json
import math
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from agent.config import Config
from agent.corpus.sync_index import Index, withheld_pages
from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.hosted import Downloads
from agent.sources.notion.pacing import each
from agent.sources.notion.values import MALFORMED
from agent.sync.attachments import Attachments
from agent.sync.discovery import Discovery
from agent.sync.items import Ancestry
from agent.sync.mirror import Mirror
from agent.sync.recent import RecentDiscovery
from agent.sync.removals import MassRemovalError, check_removals, confirm_listed
from agent.sync.report import Reporter, withheld_notes
from agent.sync.update import Need, Updater
from agent.sync.workspace import Workspace

ROTATION_DAYS = 28
DAY = 86_400
Progress = Callable[[int, int | None], None]


@dataclass(frozen=True, slots=True)
class Options:
    full: bool
    recent: bool
    allow_removals: bool
    progress: Progress
    should_stop: Callable[[], bool]


class SyncRun:
    def __init__(
        self, api: Api, config: Config, index: Index, rules: str, options: Options
    ) -> None:
        self.api, self.index, self.options = api, index, options
        self.mirror = mirror = Mirror(config.corpus.dir, index)
        self.workspace = workspace = Workspace(api, config, mirror.records, options.full)
        self.reporter = Reporter(config.corpus.dir, index, mirror)
        self.report = self.reporter.report
        since = index.fact("checked_at", index.fact("finished_at", 0))
        self.recent = options.recent and bool(since)
        self.discovery = (
            RecentDiscovery(workspace, self._listed, mirror.records, self.reporter.failed, since)
            if self.recent
            else Discovery(workspace, self._listed)
        )
        self.downloads = Downloads(api, config.notion.base_url)
        attachments = Attachments(workspace, mirror, self.downloads, config.hldp, rules)
        turn = index.fact("turn", 0) + 1
        self.updater = Updater(self.discovery, mirror, attachments, config.hldp, turn)
        attached = {id for id, known in workspace.known.items() if known.kind == "attachment"}
        self.withheld = withheld_pages(config.corpus.dir) - attached
        self.unplaced: list[Ancestry] = []
        self.gone: set[str] = set()
        self.leaving: list[str] = []
        self.done = self.total = 0

    async def until_stopped(self) -> None:
        async with aclosing(self.api), aclosing(self.downloads):
            work = asyncio.create_task(self._work())
            try:
                while not (work.done() or self.options.should_stop()):
                    await asyncio.wait([work], timeout=0.2)
            finally:
                self.report.stopped |= work.cancel()
                try:
                    with suppress(asyncio.CancelledError):
                        await work
                except MassRemovalError as error:
                    self.withheld |= error.gone
                    self._store_withheld()
                    raise
        self.report.requests = self.api.requests
        self.report.notes = self.discovery.notes + withheld_notes(self.unplaced)

    def _listed(self, count: int) -> None:
        if not self.total and count % 100 == 0:
            self.options.progress(count, None)

    async def _work(self) -> None:
        self.options.progress(0, None)
        pages = await self.discovery.start(self.options.allow_removals)
        if not self.recent:
            await confirm_listed(self.workspace, self.updater.turn)
        await self._expire_new_parents()
        due, idle = await self._sort(pages)
        rotating = self._rotation(idle)
        due += [(id, Need.READ) for id in rotating]
        self.report.unchanged += len(idle) - len(rotating)
        self._remove()
        if not self.recent:
            self.index.set_facts(turn=self.updater.turn)
        while due or self.workspace.new:
            self.total += len(due)
            self.options.progress(self.done, self.total)
            await each(due, self._update)
            if self.report.stopped:
                return
            due, idle = await self._sort(await self.discovery.explore())
            self.report.unchanged += len(idle)
            self._remove()
        await self.reporter.listings(self.discovery, complete=not self.recent)
        if self._nights():
            self.index.set_facts(finished_at=self.api.now)
        if "search" not in self.discovery.failures:
            self.index.set_facts(checked_at=self.api.began, synced_at=time.time())

    async def _expire_new_parents(self) -> None:
        """A page shows its children's titles, and no stamp tells of a child that moved in."""
        for id, item in list(self.workspace.items.items()):
            known = self.workspace.known.get(id)
            if known and item.state == "live" and item.parent and item.kind != "block":
                if known.parent == item.parent and known.state == "live":
                    continue
                if parent := (await self.workspace.ancestry(item.parent_kind, item.parent)).page():
                    self.mirror.expire(parent[0])

    async def _sort(self, pages: list[str]) -> tuple[list[tuple[str, Need]], list[str]]:
        """The pages with work to do, and those without. The unwanted are set to leave."""
        due: list[tuple[str, Need]] = []
        idle: list[str] = []

        async def judge(id: str) -> None:
            ancestry = await self.workspace.ancestry("page", id)
            if self._is_wanted(id, ancestry):
                try:
                    need = await self.updater.need(id, ancestry)
                except RequestFailed as failure:
                    return self.reporter.fail(id, ancestry, str(failure))
                if need is Need.NOTHING:
                    idle.append(id)
                else:
                    due.append((id, need))

        await each(pages, judge)
        return due, idle

    def _is_wanted(self, id: str, ancestry: Ancestry) -> bool:
        if ancestry.status == "unknown":
            self.reporter.fail(id, ancestry, ancestry.error)
            known = self.workspace.known.get(id)
            has_moved = known and ancestry.line and known.parent != ancestry.line[0][1].parent
            if has_moved and self.workspace.excluded:
                self.withheld.add(id)
            return False
        if ancestry.status == "withheld":
            self.withheld.add(id)
            if not self.workspace.roots:
                self.unplaced.append(ancestry)
        elif ancestry.status != "gone":
            self.withheld.discard(id)
        if ancestry.status != "inside" and (id in self.mirror.records or id in self.reporter.told):
            self.leaving.append(id)
            if ancestry.status == "gone" and id in self.mirror.records:
                self.gone.add(id)
        return ancestry.status == "inside"

    def _nights(self) -> int:
        """Since the last sync that read its share again. The first sync reads all, and counts."""
        last = self.index.fact("finished_at", self.api.now - DAY)
        return 0 if self.recent else abs(round((self.api.now - last) / DAY))

    def _rotation(self, idle: list[str]) -> set[str]:
        """Some changes show nowhere, so the pages that were read longest ago are read again."""
        records, now = self.mirror.records, self.api.now
        share = math.ceil(len(records) * self._nights() / ROTATION_DAYS)
        oldest = heapq.nsmallest(share, idle, key=lambda id: (records[id].turn, id))
        return {*oldest, *(id for id in idle if now - records[id].read_at > 30 * DAY)}

    def _remove(self) -> None:
        if not self.options.allow_removals:
            check_removals(self.gone, len(self.workspace.mirrored))
        # First the index learns why, so that no imported copy can take a removed page's place.
        self.index.remember(self.workspace.memories(self.gone))
        self._store_withheld()
        for id in self.leaving:
            self.report.removed += id in self.mirror.records
            self.mirror.remove(id)
        self.leaving.clear()

    def _store_withheld(self) -> None:
        attached = (each for id in self.withheld for each in self.mirror.attachments(id))
        self.index.set_facts(withheld=json.dumps(sorted({*self.withheld, *attached})))

    async def _update(self, task: tuple[str, Need]) -> None:
        if self.report.stopped or self.options.should_stop():
            self.report.stopped = True
            return
        id, need = task
        ancestry = await self.workspace.ancestry("page", id)
        try:
            if self._is_wanted(id, ancestry):
                await self._write(id, ancestry, need)
        except RequestFailed as failure:
            if failure.status == 404:
                await self.workspace.fetch("page", id)
                ancestry = await self.workspace.ancestry("page", id)
            if self._is_wanted(id, ancestry):
                self.reporter.fail(id, ancestry, str(failure))
        except MALFORMED as error:
            self.reporter.fail(
                id, ancestry, f"Notion's answer had an unknown form ({type(error).__name__})"
            )
        self.done += 1
        self.options.progress(self.done, self.total)

    async def _write(self, id: str, ancestry: Ancestry, need: Need) -> None:
        is_new, error = id not in self.mirror.records, ""
        changed = await self.updater.new_head(id, ancestry) if need is Need.HEAD else None
        if changed is None:
            changed, report = await self.updater.read(id, ancestry)
            self.reporter.tell(report)
            error = report.error
        if error:
            self.report.failed += 1
        elif is_new:
            self.report.added += id in self.mirror.records  # A wiki may have no text of its own.
        elif changed:
            self.report.changed += 1
        else:
            self.report.unchanged += 1
