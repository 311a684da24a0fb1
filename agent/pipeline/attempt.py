"""One attempt at a run: its heartbeat, and its `finished` event if it is paused or fails."""

import errno
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent.config import Config
from agent.errors import AgentError, DeadEndError, InputError
from agent.runs.event_log import EventLog
from agent.runs.events import VERSION, Event, failed_by_itself, heartbeat, read_events
from agent.runs.finalize import drop_progress
from agent.runs.folders import Run
from agent.runs.stopping import Paused, StopConditions
from agent.runs.unfinished import has_checkpoint, how_it_goes_on
from agent.storage import explain

MOST_FAILURES = 3
logger = logging.getLogger(__name__)


@contextmanager
def attempt(log: EventLog, config: Config, stop: StopConditions) -> Iterator[Event]:
    """Yields what becomes the `finished` event if the block raises. Only bad input escapes."""
    run, failure = log.run, Event()
    with stop.catching_signals(), heartbeat(run.heartbeat):
        try:
            log.emit(
                "started",
                version=VERSION,
                pid=os.getpid(),
                host=socket.gethostname(),
                model_name=(run.record() if run.resumable() else config.training).model_name,
                resumed=run.resumable(),
            )
            yield failure
        except Paused as pause:
            cause = "The time ran out" if pause.reason == "time" else "Stopped on request"
            message = f"{cause}. {how_it_goes_on(run)}"
            failure.update(status="paused", reason=pause.reason, message=message)
            log.emit("finished", **failure)
        except Exception as error:
            message = explain_failure(error, run.output)
            failure.update(status="failed", stage=log.current_stage, message=message)
            if not _worth_resuming(run, error, failure):
                drop_progress(run)
            log.emit("finished", **failure)
            if isinstance(error, InputError):
                raise


def explain_failure(error: Exception, output: Path) -> str:
    if isinstance(error, AgentError):
        return str(error)
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in str(error):
        return f"The disk that holds {output} is full. Free some space, then run again."
    if isinstance(error, OSError):
        return explain(error)
    logger.error("The run failed unexpectedly.", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}. The log has the traceback."


def _worth_resuming(run: Run, error: Exception, failure: Event) -> bool:
    if isinstance(error, DeadEndError) or not has_checkpoint(run):
        return False
    # However often the user's own files are at fault, that costs no checkpoint.
    if isinstance(error, InputError) or not failed_by_itself(failure):
        return True
    return sum(map(failed_by_itself, read_events(run.events))) + 1 < MOST_FAILURES
