"""How today's pages differ from a model's, found without reading the files that nobody touched."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from agent.config import Config
from agent.corpus.listing import CorpusFile, list_files
from agent.errors import InputError
from agent.hashing import digest
from agent.runs.folders import Run
from agent.runs.removed import trained_pages
from agent.runs.snapshot import fingerprint_of

MOST_READS = 300
"""In one comparison. Beyond these, a file that was written since the run counts as changed."""
_CLOCK_SLACK = 2
"""File times are coarser than the clock."""


def mark_read(run: Run, at: float, config: Config) -> None:
    """Record that the corpus, read from `at` on, gave the pages of the run's manifest."""
    run.store("read", {"at": at, "rules": _rules(config)})


def _rules(config: Config) -> str:
    return digest(config.hldp.model_dump_json())


@dataclass
class Comparer:
    """Keeps the hashes of the files that it has read."""

    _digests: dict[str, str | None] = field(default_factory=dict)

    def changes(self, run: Run, folder: Path, config: Config) -> dict[str, int]:
        """Counts of the pages `added`, `changed` and `removed`; `reweighted` is 0 or 1."""
        before, record = trained_pages(run), run.record()
        files = [file for file in list_files(folder, config) if file.weight > 0]
        today = self._today(run, files, before, config)
        pages = [(f.identity, today[f.identity], f.weight) for f in files if f.identity in today]
        if fingerprint_of(pages, record.settings, record.revision) == record.fingerprint:
            return dict.fromkeys(("added", "changed", "removed", "reweighted"), 0)
        counts = count_changes(before, today)
        return {**counts, "reweighted": int(not any(counts.values()))}

    def _today(
        self, run: Run, files: list[CorpusFile], before: dict[str, str], config: Config
    ) -> dict[str, str]:
        rules = _rules(config)
        read = run.load("read") or {"at": run.began, "rules": rules}
        since = read["at"] - _CLOCK_SLACK if read["rules"] == rules else 0
        known, self._digests, reads = self._digests, {}, 0
        today: dict[str, str] = {}
        for file in files:
            written, touched = _times(file)
            found = before.get(file.identity)
            if not found or touched >= since:
                key = f"{file.file} {touched} {rules}"
                if key in known or reads < MOST_READS:
                    reads += key not in known
                    found = self._digests[key] = known[key] if key in known else _hash(file, config)
                elif not found or written >= read["at"]:
                    found = "unread"
            if found:
                today[file.identity] = found
        return today


def count_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, int]:
    return {
        "added": len(now.keys() - before.keys()),
        "changed": sum(before.get(identity, text) != text for identity, text in now.items()),
        "removed": len(before.keys() - now.keys()),
    }


def _times(file: CorpusFile) -> tuple[float, float]:
    """When it was last written, and last changed in any way, as by a move."""
    try:
        status = os.stat(f"{file.folder}/{file.file}")  # A Path would take twice as long.
    except OSError:
        return math.inf, math.inf
    return status.st_mtime, status.st_ctime


def _hash(file: CorpusFile, config: Config) -> str | None:
    """None for an empty file, which is no page."""
    from agent.corpus.reading import read_file

    try:
        page = read_file(file, config)
    except InputError:
        return "unreadable"
    return None if page.blank else page.digest
