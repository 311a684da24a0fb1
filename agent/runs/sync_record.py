"""output/sync.json: how the latest full sync ended, whichever command ran it."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from agent.runs.damage import read_json
from agent.runs.events import VERSION
from agent.storage import write_text

NO_TOKEN = (
    "NOTION_TOKEN is not set, though this corpus mirrors Notion. Put it back in .env. To keep the "
    "pages and stop syncing, set notion.enabled to false."
)


class SyncRecord(BaseModel):
    version: int = VERSION
    error: str | None = None
    failed: int = 0
    notes: list[str] = []
    """Its warnings, which can name pages."""


def last_sync(output: Path) -> SyncRecord | None:
    stored = read_json(output / "sync.json")
    return None if stored is None else SyncRecord.model_validate(stored)


def record_sync(output: Path, record: SyncRecord) -> None:
    if output.is_dir():
        with suppress(OSError):  # A full disk is reported by itself.
            write_text(output / "sync.json", record.model_dump_json())


def drop_notes(output: Path) -> None:
    if (record := last_sync(output)) and record.notes:
        record_sync(output, record.model_copy(update={"notes": []}))
