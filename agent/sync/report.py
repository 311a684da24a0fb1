"""What a sync has to say, now and, through the index, until a page is read again."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agent.corpus.sync_index import Index, PageReport, page_reports
from agent.redact.pages import redact_text
from agent.sync.discovery import Discovery
from agent.sync.items import Ancestry
from agent.sync.mirror import Mirror
from agent.sync.update import shown_path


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


class Reporter:
    def __init__(self, corpus: Path, index: Index, mirror: Mirror) -> None:
        self.report, self._index, self._mirror = SyncReport(), index, mirror
        earlier = page_reports(corpus)
        self.told = {report.identity for report in earlier}
        self.failed = {report.identity for report in earlier if report.error}

    def fail(self, id: str, ancestry: Ancestry, error: str) -> None:
        record = self._mirror.records.get(id)
        self._mirror.expire(id)
        self.report.failed += 1
        self.tell(PageReport(id, shown_path(ancestry) or (record.file if record else id), error))

    def tell(self, report: PageReport) -> None:
        worth_telling = report.error or report.problems or report.redactions
        if worth_telling:
            self.report.pages.append(report)
        if worth_telling or report.identity in self.told:
            self._index.report(report)

    async def listings(self, discovery: Discovery, complete: bool) -> None:
        """`complete` says that every listing was tried, so that earlier failures are over."""
        workspace, failures = discovery.workspace, discovery.failures
        for id in self.told - failures.keys() - self._mirror.records.keys() if complete else ():
            if id not in workspace.items or workspace.items[id].kind != "page":
                self._index.report(PageReport(id, ""))
        for id, error in failures.items():
            item = workspace.items.get(id)
            ancestry = await workspace.ancestry(item.kind, id) if item else Ancestry("unknown", [])
            self.fail(id, ancestry, f"its listing broke off: {error}")


def withheld_notes(ancestries: Iterable[Ancestry]) -> list[str]:
    """One note for each subtree."""
    subtrees: dict[tuple[str, str], set[str]] = defaultdict(set)
    for ancestry in ancestries:
        top, item = next(entry for entry in ancestry.line[::-1] if entry[1].kind != "block")
        subtrees[redact_text(item.title), top].add(ancestry.line[0][0])
    return [
        f"Withheld {title} ({top}), {len(pages)} page{'s' * (len(pages) > 1)} in all: what is "
        "above it is not shared, so it may lie under notion.exclude. Share its parent, or add "
        "it to notion.roots with the other top pages."
        for (title, top), pages in sorted(subtrees.items())
    ]
