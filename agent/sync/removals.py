"""Finding out which mirrored pages are gone. No listing proves it, either way."""

import random
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from agent.errors import AgentError
from agent.sources.ids import plain_id
from agent.sources.notion.api import SHARE_STEPS, RequestFailed
from agent.sources.notion.listings import collect
from agent.sources.notion.pacing import each
from agent.sync.workspace import Workspace

FEW = 5
"""Fewer pages than this may vanish without a question, unless they are all that there is."""
SAMPLE = 30
FEWEST_CHECKS = 25
PAGES_PER_CHECK = 28


class MassRemovalError(AgentError):
    def __init__(self, gone: Collection[str], mirrored: int) -> None:
        self.gone = set(gone)
        super().__init__(
            f"{len(gone)} of the {mirrored} mirrored pages are no longer in Notion, or no longer "
            "shared with the integration. Their files stay, but are not used. If that is intended, "
            "confirm it with `sync --allow-removals`. If not, check NOTION_TOKEN, and share "
            f"them:{SHARE_STEPS}"
        )


def check_removals(gone: Collection[str], mirrored: int) -> None:
    if len(gone) * 2 > mirrored and (len(gone) >= FEW or len(gone) == mirrored):
        raise MassRemovalError(gone, mirrored)


async def confirm_missing(workspace: Workspace, allow_removals: bool) -> None:
    """Ask for each mirrored page that no listing gave."""
    missing = [id for id in workspace.mirrored if id not in workspace.items]
    if len(missing) > SAMPLE and not allow_removals:
        # Asking after every page of a workspace that was unshared would take hours.
        sample = random.sample(missing, SAMPLE)
        await each(sample, lambda id: workspace.find("page", id))
        if all(workspace.items[id].state in ("absent", "trashed") for id in sample):
            check_removals(missing, len(workspace.mirrored))
    await each(missing, lambda id: workspace.find("page", id))


async def confirm_listed(workspace: Workspace, turn: int) -> None:
    """Search may list a trashed page as live. Its parent's blocks tell, as a query does for rows.

    That takes a request for each parent and each top page, so a large workspace's take turns.
    """
    families: dict[str, list[str]] = defaultdict(list)
    for id in sorted(workspace.mirrored - workspace.fetched):
        item = workspace.items.get(id)
        if (
            item
            and (item.kind, item.state) == ("page", "live")
            and item.parent_kind in ("", "page", "block")
        ):
            families[item.parent or f"top {id}"].append(id)

    async def check(parent: str) -> None:
        doubtful = set(families[parent])
        if len(doubtful) > 1:
            with suppress(RequestFailed):
                blocks = await collect(workspace.api, f"blocks/{parent}/children")
                doubtful -= {plain_id(b["id"]) for b in blocks if not b.get("in_trash")}
        for id in doubtful:
            listed = workspace.items[id]
            if (await workspace.fetch("page", id)).state == "failed":
                workspace.items[id] = listed

    parents = sorted(families)
    count = min(len(parents), max(FEWEST_CHECKS, len(workspace.mirrored) // PAGES_PER_CHECK))
    await each([parents[(turn * count + at) % len(parents)] for at in range(count)], check)
