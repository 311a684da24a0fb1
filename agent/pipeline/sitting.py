"""One process's time on a run, from `started` to `finished`, however it ends."""

import errno
import logging
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from agent.config import Config
from agent.errors import AgentError, DeadEndError, InputError
from agent.pipeline.exporting import export_current, export_is_stale
from agent.pipeline.journal import Journal
from agent.pipeline.limits import Limits, Paused
from agent.pipeline.result import TrainResult, result_of
from agent.runs.closing import drop_progress, finish, install
from agent.runs.events import VERSION, Event, Listener, heartbeat, read_events
from agent.runs.folders import Run
from agent.runs.models import prune_models
from agent.storage import explain

MOST_FAILURES = 3
logger = logging.getLogger(__name__)


def sit(
    run: Run,
    config: Config,
    limits: Limits,
    listeners: Sequence[Listener],
    work: Callable[[Journal], Event],
) -> TrainResult:
    """Do `work`, which gives the fields of the `finished` event. Raises only on bad input."""
    journal, output = Journal(run, listeners), config.training.output_dir
    with limits.catching_signals(), heartbeat(run.heartbeat):
        try:
            journal.emit(
                "started",
                version=VERSION,
                pid=os.getpid(),
                host=socket.gethostname(),
                model_name=config.training.model_name,
                resumed=run.resumable(),
            )
            ending = work(journal)
            if ending["status"] == "unchanged":
                ending["message"] += _refresh_export(journal, config)
            else:
                with limits.deferring():
                    install(output, run, ending)
                    ending["message"] += _refresh_export(journal, config)
                    journal.tell(finish(run, ending))
                    with suppress(OSError, AgentError):  # The next run prunes again.
                        prune_models(output, config.training.keep_models)
                    return result_of(run, ending)
        except Paused as pause:
            cause = "The time ran out" if pause.reason == "time" else "Stopped on request"
            onward = "`train --resume` or the next `run`" if run.resumable() else "A new run"
            message = f"{cause}. {onward} goes on from here."
            ending = {"status": "paused", "reason": pause.reason, "message": message}
        except Exception as error:
            ending = {"status": "failed", "message": _explain(error, output)}
            if not _worth_resuming(run, error):
                drop_progress(run)
            if isinstance(error, InputError):
                journal.emit("finished", **ending)
                raise
        journal.emit("finished", **ending)
    return result_of(run, ending)


def _refresh_export(journal: Journal, config: Config) -> str:
    """What to add to the run's message. A failure costs no model, and the next run retries."""
    if not export_is_stale(config):
        return ""
    journal.stage("export")
    try:
        export_current(config, config.export)
    except Exception as error:
        reason = _explain(error, config.export.to or config.folder)
        journal.emit("exported", error=reason)
        return f" The export failed: {reason}"
    journal.emit("exported", error=None)
    return f" The current model is exported to {config.export.to}."


def _explain(error: Exception, output: Path) -> str:
    if isinstance(error, AgentError):
        return str(error)
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in str(error):
        return f"The disk that holds {output} is full. Free some space, then run again."
    if isinstance(error, OSError):
        return explain(error)
    logger.error("The run failed unexpectedly.", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}. The log has the traceback."


def _worth_resuming(run: Run, error: Exception) -> bool:
    failures = sum(event.get("status") == "failed" for event in read_events(run.events))
    saved = run.checkpoints.is_dir() and any(run.checkpoints.iterdir())
    return saved and failures + 1 < MOST_FAILURES and not isinstance(error, DeadEndError)
