"""One night: wait for the machine, run, and try again if need be."""

import logging
import time
from dataclasses import dataclass
from typing import Any

from agent.config import Config
from agent.daemon import constants
from agent.daemon.child import ChildExit, run_child
from agent.daemon.housekeeping import tidy
from agent.daemon.machine import disk_shortage, gpu_in_use, read_gpu
from agent.daemon.scheduler_state import SchedulerState
from agent.daemon.settings import Settings
from agent.errors import AgentError, BusyError, InputError
from agent.storage import explain, locked

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    status: str
    message: str
    run: dict[str, Any] | None = None


def work(scheduler_state: SchedulerState, settings: Settings) -> Result | None:
    """See the owed night through. None if a pause or a stop came first: it is then still owed."""
    allowed = len(constants.RETRY_SECONDS) + 1
    result = Result("missed", "The daemon was stopped, and its window closed meanwhile.")
    while (night := scheduler_state.stored.night) and not scheduler_state.on_hold():
        if time.time() >= night.until:
            return result
        if night.attempts >= allowed:
            return Result("failed", f"The daemon died during attempt {allowed} of {allowed}.")
        settings.reload()  # Run now may follow an edit within the second.
        config = settings.config
        try:
            if obstacle := _prepare(config):
                if result.status == "missed":
                    result = Result("missed", f"The window closed while waiting. {obstacle}")
                _wait(scheduler_state, obstacle, constants.BUSY_SECONDS)
                continue
            ending = _attempt(scheduler_state, config, night.until)
        except OSError as error:
            return Result("failed", explain(error))
        except AgentError as error:
            return Result("failed", str(error))
        except Exception as error:  # One bad night must not cost all the later ones.
            log.exception("The run could not be started.")
            return Result("failed", f"Unexpected {error!r}. The daemon's output has the traceback.")

        failure, run = ending.failure(), ending.run
        if run and not failure and not (ending.stop == "asked" and run["status"] == "paused"):
            return Result(run["status"], run["message"], run)
        if ending.stop == "asked" or (run is None and _taken(config)):
            scheduler_state.count_attempt(-1)
            continue
        result = Result("failed", failure or "", run)
        attempt = night.attempts + 1
        if attempt == allowed or ending.code == InputError.exit_code or ending.stop == "window":
            return result
        seconds = constants.RETRY_SECONDS[attempt - 1]
        if time.time() + seconds >= night.until:
            return result
        scheduler_state.update(retry_at=time.time() + seconds)
        # Without the failure's own words, which can name a page, since this one is logged.
        _wait(
            scheduler_state, f"Attempt {attempt} of {allowed} failed, and another follows.", seconds
        )
        scheduler_state.update(retry_at=None)
    return None


def _prepare(config: Config) -> str | None:
    """Make room for a run. Returns what it has to wait for, if anything."""
    output = config.training.output_dir
    try:
        with locked(output, "training"):
            if busy := gpu_in_use(read_gpu(config.training.device)):
                return busy
            tidy(output, config.training.keep_models)
    except BusyError as error:
        return str(error)
    if shortage := disk_shortage(output):
        raise AgentError(shortage)
    return None


def _taken(config: Config) -> bool:
    """Whether a manual `train` holds the folder, as one may that began just before the child."""
    try:
        with locked(config.training.output_dir, "training"):
            return False
    except BusyError:
        return True
    except OSError:
        return False


def _attempt(scheduler_state: SchedulerState, config: Config, until: float) -> ChildExit:
    scheduler_state.update(working=True, working_since=time.time(), waiting=None)
    # Counted first, so that a run which takes the whole machine down cannot do so for ever.
    scheduler_state.count_attempt(+1)
    log.info("Starting a run.")
    try:
        return run_child(config, until, scheduler_state.starts_afresh(), scheduler_state.on_hold)
    finally:
        scheduler_state.update(working=False, gpu=None)


def _wait(scheduler_state: SchedulerState, why: str, seconds: float) -> None:
    """Until the time is up, the window closes, or the user presses a button."""
    if why != scheduler_state.stored.waiting:
        log.info("Waiting. %s", why)
    scheduler_state.update(waiting=why)
    if night := scheduler_state.stored.night:
        seconds = min(seconds, night.until - time.time())
        scheduler_state.wait(
            lambda: scheduler_state.stored.paused or scheduler_state.stored.night != night, seconds
        )
