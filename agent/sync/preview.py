"""What a sync would read, from listings alone. Nothing is written and no page is opened."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field

from agent.config import Config
from agent.corpus.sync_index import mirrored_pages
from agent.sources.notion.api import Api
from agent.sync.discovery import Discovery
from agent.sync.report import withheld_notes
from agent.sync.update import shown_path
from agent.sync.workspace import Workspace


@dataclass(slots=True)
class Subtree:
    id: str
    path: str
    kind: str
    """`page` or `database`."""
    pages: int = 0


@dataclass(slots=True)
class Preview:
    pages: int = 0
    left_out: int = 0
    """Shared pages that are excluded, withheld, or outside notion.roots."""
    subtrees: list[Subtree] = field(default_factory=list)
    """The top pages, those of their children that have children, and every database."""
    notes: list[str] = field(default_factory=list)


def preview(config: Config) -> Preview:
    return asyncio.run(_preview(config))


async def _preview(config: Config) -> Preview:
    result, subtrees, tops = Preview(), dict[str, Subtree](), set()
    unplaced = []
    async with aclosing(Api(config.notion, config.secret("NOTION_TOKEN"))) as api:
        workspace = Workspace(api, config, mirrored_pages(config.corpus.dir), full=False)
        discovery = Discovery(workspace, lambda count: None)
        for page in await discovery.start(allow_removals=True):
            ancestry = await workspace.ancestry("page", page)
            result.left_out += ancestry.status in ("excluded", "withheld", "outside")
            if ancestry.status == "withheld" and not workspace.roots:
                unplaced.append(ancestry)
            if ancestry.status != "inside":
                continue
            result.pages += 1
            line = [(id, i.kind) for id, i in ancestry.line[::-1] if i.kind in ("page", "database")]
            top = next((at for at, (id, _) in enumerate(line) if id in workspace.roots), 0)
            tops.add(line[top][0])
            for depth, (id, kind) in enumerate(line[top:]):
                if depth < 2 or kind == "database":
                    if id not in subtrees:
                        subtrees[id] = Subtree(
                            id, shown_path(await workspace.ancestry(kind, id)), kind
                        )
                    subtrees[id].pages += 1
    listed = (s for s in subtrees.values() if s.id in tops or s.pages > 1 or s.kind == "database")
    result.subtrees = sorted(listed, key=lambda subtree: subtree.path.split(" / "))
    result.notes = (
        discovery.notes
        + withheld_notes(unplaced)
        + [f"A listing broke off: {e}." for e in discovery.failures.values()]
    )
    return result
