"""The SQLite index beside the mirror."""

from pathlib import Path

MIRROR = "notion"


def lineage(folder: Path) -> tuple[dict[str, str], set[str]]:
    """Each synced object's parent, and the pages that Notion no longer has."""
    return {}, set()
