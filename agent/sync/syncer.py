"""Mirrors Notion into the corpus."""

import asyncio
from collections.abc import Callable

from agent import storage
from agent.config import Config
from agent.corpus.listing import remember_exclusions
from agent.corpus.sync_index import open_index
from agent.hashing import sha256
from agent.redact.pages import RULES_VERSION
from agent.sources.notion.api import Api
from agent.sync.report import SyncReport
from agent.sync.run import Options, Progress, SyncRun

CONVERSION = 3
"""Raised when the same Notion page would give other HLDP, so that every page is read again."""


def sync(
    config: Config,
    *,
    full: bool = False,
    recent: bool = False,
    allow_removals: bool = False,
    progress: Progress | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> SyncReport:
    """`recent` reads only what was edited since the last sync, if there has been one.

    `progress` gets (objects listed, None), and then (pages done, pages to read).
    """
    api = Api(config.notion, config.secret("NOTION_TOKEN"))
    folder, recent = config.corpus.dir, recent and not full
    with storage.locked(folder, "corpus"), open_index(folder) as index:
        remember_exclusions(config)
        rules = sha256(f"{CONVERSION} {RULES_VERSION} {config.hldp.model_dump_json()}")
        if not (recent and index.fact("turn", 0)):
            if full or index.fact("rules", None) != rules:
                index.expire_all()
            index.set_facts(rules=rules)
        show, stop = progress or (lambda done, total: None), should_stop or (lambda: False)
        run = SyncRun(api, config, index, rules, Options(full, recent, allow_removals, show, stop))
        asyncio.run(run.until_stopped())
        return run.report
