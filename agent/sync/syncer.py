"""Mirrors Notion into the corpus: discover, remove what is confirmed gone, read what changed."""

import asyncio
import heapq
import math
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from agent import storage
from agent.config import Config
from agent.corpus.sync_index import Index, PageReport, open_index, page_reports
from agent.hashing import sha256
from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.pacing import each
from agent.sources.notion.values import MALFORMED
from agent.sync.discovery import Discovery, check_removals
from agent.sync.mirror import Mirror
from agent.sync.update import Need, Updater, shown_path
from agent.sync.workspace import Ancestry, Workspace

CONVERSION = 1
"""Raised when the same Notion page would give other HLDP, so that every page is read again."""
ROTATION_DAYS = 28
DAY = 86_400
Progress = Callable[[int, int | None], None]


@dataclass(slots=True)
class SyncReport:
    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0
    failed: int = 0
    """Pages that could not be read, and listings that broke off."""
    stopped: bool = False
    requests: int = 0
    pages: list[PageReport] = field(default_factory=list)
    """What this sync has to say of the pages that it read."""
    notes: list[str] = field(default_factory=list)


def sync(
    config: Config,
    *,
    full: bool = False,
    allow_removals: bool = False,
    progress: Progress | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> SyncReport:
    """`progress` gets (objects listed, None), and then (pages done, pages to read)."""
    api = Api(config.notion, config.secret("NOTION_TOKEN"))
    folder = config.corpus.dir
    with storage.locked(folder, "corpus"), open_index(folder) as index:
        rules = sha256(f"{CONVERSION} {config.hldp.model_dump_json()}")
        if full or index.fact("rules", rules) != rules:
            index.expire_all()
        index.set_facts(rules=rules)
        run = _Run(api, config, index, full, allow_removals, progress, should_stop)
        asyncio.run(run.until_stopped())
        return run.report


class _Run:
    def __init__(
        self,
        api: Api,
        config: Config,
        index: Index,
        full: bool,
        allow_removals: bool,
        progress: Progress | None,
        should_stop: Callable[[], bool] | None,
    ) -> None:
        self.api, self.index, self.allow_removals = api, index, allow_removals
        self.progress = progress or (lambda done, total: None)
        self.should_stop = should_stop or (lambda: False)
        self.report = SyncReport()
        self.mirror = Mirror(config.corpus.dir, index)
        self.workspace = Workspace(api, config, self.mirror.records, full)
        self.discovery = Discovery(self.workspace, self._listed)
        self.updater = Updater(self.discovery, self.mirror, config.hldp, index.fact("turn", 0) + 1)
        self.reported = {report.identity for report in page_reports(config.corpus.dir)}
        self.gone: set[str] = set()
        self.leaving: list[str] = []
        self.done = self.total = 0

    async def until_stopped(self) -> None:
        async with aclosing(self.api):
            work = asyncio.create_task(self._work())
            try:
                while not (work.done() or self.should_stop()):
                    await asyncio.wait([work], timeout=0.2)
            finally:
                self.report.stopped |= work.cancel()
                with suppress(asyncio.CancelledError):
                    await work
        self.report.requests, self.report.notes = self.api.requests, self.discovery.notes

    def _listed(self, count: int) -> None:
        if not self.total and count % 100 == 0:
            self.progress(count, None)

    async def _work(self) -> None:
        self.progress(0, None)
        pages = await self.discovery.start(self.allow_removals)
        await self._expire_new_parents()
        due, idle = await self._sort(pages)
        rotating = self._rotation(idle)
        due += [(id, Need.READ) for id in rotating]
        self.report.unchanged += len(idle) - len(rotating)
        self._remove()
        self.index.set_facts(turn=self.updater.turn)
        while due or self.workspace.new:
            self.total += len(due)
            self.progress(self.done, self.total)
            await each(due, self._update)
            if self.report.stopped:
                return
            due, idle = await self._sort(await self.discovery.explore())
            self.report.unchanged += len(idle)
            self._remove()
        await self._report_listings()
        self.index.set_facts(finished_at=self.api.now, synced_at=time.time())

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
                    return self._fail(id, ancestry, str(failure))
                if need is Need.NOTHING:
                    idle.append(id)
                else:
                    due.append((id, need))

        await each(pages, judge)
        # A page that became a wiki is no page any more.
        items = self.workspace.items
        self.leaving += [id for id in self.mirror.records if id in items and items[id].sources]
        return due, idle

    def _is_wanted(self, id: str, ancestry: Ancestry) -> bool:
        if ancestry.status == "unknown":
            self._fail(id, ancestry, ancestry.error)
        elif ancestry.status != "inside" and (id in self.mirror.records or id in self.reported):
            self.leaving.append(id)
            if ancestry.status == "gone" and id in self.mirror.records:
                self.gone.add(id)
        return ancestry.status == "inside"

    def _rotation(self, idle: list[str]) -> set[str]:
        """Some changes show nowhere, so the pages that were read longest ago are read again."""
        records, now = self.mirror.records, self.api.now
        nights = max(1, round((now - self.index.fact("finished_at", now)) / DAY))
        share = math.ceil(len(records) * nights / ROTATION_DAYS)
        oldest = heapq.nsmallest(share, idle, key=lambda id: (records[id].turn, id))
        return {*oldest, *(id for id in idle if now - records[id].read_at > 30 * DAY)}

    def _remove(self) -> None:
        if not self.allow_removals:
            check_removals(len(self.gone), len(self.workspace.mirrored))
        # First the index learns why, so that no imported copy can take a removed page's place.
        self.index.remember(self.workspace.memories(self.gone))
        for id in self.leaving:
            self.report.removed += id in self.mirror.records
            self.mirror.remove(id)
        self.leaving.clear()

    async def _update(self, task: tuple[str, Need]) -> None:
        if self.report.stopped or self.should_stop():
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
                self._fail(id, ancestry, str(failure))
        except MALFORMED as error:
            self._fail(
                id, ancestry, f"Notion's answer had an unknown form ({type(error).__name__})"
            )
        self.done += 1
        self.progress(self.done, self.total)

    async def _write(self, id: str, ancestry: Ancestry, need: Need) -> None:
        is_new, error = id not in self.mirror.records, ""
        changed = await self.updater.new_head(id, ancestry) if need is Need.HEAD else None
        if changed is None:
            changed, report = await self.updater.read(id, ancestry)
            self._tell(report)
            error = report.error
        if error:
            self.report.failed += 1
        elif is_new:
            self.report.added += 1
        elif changed:
            self.report.changed += 1
        else:
            self.report.unchanged += 1

    def _fail(self, id: str, ancestry: Ancestry, error: str) -> None:
        record = self.mirror.records.get(id)
        self.mirror.expire(id)
        self.report.failed += 1
        self._tell(PageReport(id, shown_path(ancestry) or (record.file if record else id), error))

    def _tell(self, report: PageReport) -> None:
        worth_telling = report.error or report.problems or report.redactions
        if worth_telling:
            self.report.pages.append(report)
        if worth_telling or report.identity in self.reported:
            self.index.report(report)

    async def _report_listings(self) -> None:
        items, failures = self.workspace.items, self.discovery.failures
        for id in self.reported - failures.keys() - self.mirror.records.keys():
            if id not in items or items[id].kind != "page":
                self.index.report(PageReport(id, ""))
        for id, error in failures.items():
            item = items.get(id)
            ancestry = (
                await self.workspace.ancestry(item.kind, id) if item else Ancestry("unknown", [])
            )
            self._fail(id, ancestry, f"its listing broke off: {error}")
