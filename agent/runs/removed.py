"""Which stored models still hold pages that have since been deleted or excluded."""

from collections.abc import Collection
from pathlib import Path

from agent.runs.folders import Run, list_runs


def trained_pages(run: Run) -> dict[str, str]:
    """Identity to content hash, for each page that the run was given."""
    return (run.load("manifest") or {}).get("pages", {})


def removed_pages(run: Run) -> int:
    """How many of the run's pages were gone when its corpus was last read."""
    return (run.load("removed") or {}).get("pages", 0)


def count_removed(run: Run, identities: Collection[str]) -> int:
    return sum(identity not in identities for identity in trained_pages(run))


def mark_removed(output: Path, corpus: Path, identities: Collection[str]) -> None:
    """Record what the runs on `corpus` hold beyond `identities`, its pages today."""
    for run in list_runs(output):
        if (run.adapter.is_dir() or run.snapshot.is_dir()) and run.corpus == corpus:
            gone = count_removed(run, identities)
            if gone != removed_pages(run):
                run.store("removed", {"pages": gone})
