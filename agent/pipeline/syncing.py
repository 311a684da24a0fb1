"""Syncing, for `sync` and a night alike, with its outcome stored for the dashboard."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.config import Config
from agent.corpus.listing import SAMPLE_MARKER, list_files
from agent.corpus.sync_index import last_synced
from agent.errors import AgentError, BusyError, InputError
from agent.runs.event_log import EventLog
from agent.runs.stopping import StopConditions
from agent.runs.sync_record import NO_TOKEN, SyncRecord, last_sync, record_sync

if TYPE_CHECKING:
    from agent.sync.syncer import SyncReport

_COUNTS = ("added", "changed", "removed", "unchanged", "failed")


def recorded_sync(config: Config, **options: Any) -> "SyncReport":
    """Takes the options of `sync`. A look at recent edits proves too little to be recorded."""
    from agent.sync.syncer import sync

    output = config.training.output_dir
    if (last_sync(output) or SyncRecord()).error:
        options.pop("recent", None)  # Only a full sync shows that the fault is gone.
    if options.get("recent"):
        return sync(config, **options)
    try:
        report = sync(config, **options)
    except AgentError as error:
        if config.secret("NOTION_TOKEN") and not isinstance(error, BusyError):
            record_sync(output, SyncRecord(error=str(error)))
        raise
    if not report.stopped:
        record_sync(output, SyncRecord(failed=report.failed, notes=report.notes))
    return report


def nightly_sync(log: EventLog, config: Config, stop: StopConditions) -> None:
    """A failure ends the run only if there would be nothing but the sample to train on."""
    folder, output = config.corpus.dir, config.training.output_dir
    if not config.notion.enabled:
        record_sync(output, SyncRecord())
        return log.note("notion.enabled is false, so nothing was synced.")
    try:
        if not config.secret("NOTION_TOKEN"):
            if last_synced(folder):
                raise InputError(NO_TOKEN)
            record_sync(output, SyncRecord())
            return log.note("NOTION_TOKEN is not set, so nothing was synced.")
        log.stage("sync")
        with stop.deferring():
            report = recorded_sync(config, progress=log.progress, should_stop=stop.reached)
        if report.failed and not report.stopped and not _has_own_pages(folder, config):
            raise AgentError("Notion gave none of its pages. `sync` says why for each.")
    except AgentError as error:
        record_sync(output, SyncRecord(error=str(error)))
        log.emit("synced", **dict.fromkeys(_COUNTS, 0), error=str(error))
        if not _has_own_pages(folder, config):
            raise
        log.note("The run goes on with the pages that are here.")
    else:
        log.emit("synced", **{name: getattr(report, name) for name in _COUNTS}, error=None)
        for note in report.notes:  # They can name pages, so only the latest sync's are stored.
            log.notify({"type": "note", "message": note})
    stop.check()


def _has_own_pages(folder: Path, config: Config) -> bool:
    files = list_files(folder, config) if folder.is_dir() else []
    # The sample is listed only when there is nothing else.
    above = Path(files[0].file).parents[:-1] if files else ()
    return bool(files) and not any((folder / each / SAMPLE_MARKER).exists() for each in above)
