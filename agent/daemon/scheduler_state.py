"""Which night is owed. The schedule, the buttons and the worker meet here."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.daemon import constants
from agent.daemon.schedule import Schedule
from agent.daemon.state import Incident, Night, State, load_state, save_state
from agent.errors import BusyError, InputError
from agent.runs.folders import Run, list_runs
from agent.runs.snapshot import settings_of
from agent.storage import portable


class SchedulerState:
    """The daemon's state, kept on disk, and safe to use from any thread."""

    def __init__(self, output: Path, schedule: Schedule) -> None:
        self._output = output
        self._changed = threading.Condition()
        self._saved = self.stored = load_state(output) or State()
        self.schedule = schedule
        self.stopping = False
        self.untold_miss = False
        idle = {"working": False, "waiting": None, "retry_at": None, "gpu": None}
        self.update(pid=os.getpid(), host=socket.gethostname(), **idle)
        self.follow(schedule)

    def update(self, **fields: Any) -> None:
        """Change the state. What a full disk cannot store now, a later call stores."""
        with self._changed:
            self.stored = self.stored.model_copy(update=fields)
            if self.stored != self._saved:
                self._changed.notify_all()
                with suppress(OSError):
                    save_state(self._output, self.stored)
                    self._saved = self.stored

    def wait(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopping or condition(), seconds)

    def stop(self) -> None:
        with self._changed:
            self.stopping = True
            self._changed.notify_all()

    def on_hold(self) -> bool:
        return self.stopping or self.stored.paused

    def follow(self, schedule: Schedule) -> None:
        """Use a schedule from now on. A new one owes nothing for the past."""
        with self._changed:
            self.schedule, now = schedule, time.time()
            cron, zone = schedule.cron, str(schedule.zone)
            same = (cron, zone) == (self.stored.cron, self.stored.timezone)
            self.update(
                cron=cron,
                timezone=zone,
                window_hours=schedule.window / 3600,
                settled=min(self.stored.settled, now) if same else now,
            )
            self.review()

    def follow_config(self, config: Config, error: str | None) -> None:
        """Publish what the next run would be given, for `status` in any process."""
        lacks_token = config.notion.enabled
        with suppress(InputError, OSError):
            lacks_token &= not config.secret("NOTION_TOKEN")
        corpus, settings = portable(config.corpus.dir.resolve(), self._output), settings_of(config)
        self.update(config_error=error, corpus=corpus, settings=settings, lacks_token=lacks_token)

    def review(self) -> None:
        """Take the newest slot whose window is open, and write off those whose window closed."""
        with self._changed:
            state, schedule, now = self.stored, self.schedule, time.time()
            closed = now - schedule.window
            changes: dict[str, Any] = {"next_run": schedule.next_slot(now)}
            # Slots that pass during a pause or during another night's work are not missed.
            if not state.paused and not state.night:
                unsettled = takewhile(lambda slot: slot <= closed, schedule.slots(state.settled))
                for slot in islice(unsettled, constants.KEPT_INCIDENTS):
                    why = "The daemon was not running, or the machine slept, for the whole window."
                    self.untold_miss = True
                    self._record(Incident(at=slot, status="missed", message=why))
                slots = schedule.slots(max(state.settled, closed))
                if due := max(takewhile(lambda slot: slot <= now, slots), default=None):
                    changes["night"] = Night(slot=due, until=due + schedule.window)
                changes["settled"] = max(state.settled, due or closed)
            self.update(**changes)

    def count_attempt(self, change: int) -> None:
        with self._changed:
            if night := self.stored.night:
                self.update(night=night.model_copy(update={"attempts": night.attempts + change}))

    def end_night(self, status: str, message: str, run_id: str | None) -> None:
        with self._changed:
            now, night = time.time(), self.stored.night
            # A night that ends long after its window was slept through, and served no later slot.
            served = min(now, night.until) if night else now
            if status == "missed":
                self._record(Incident(at=served, status="missed", message=message))
            elif status == "failed" and not self._tells_its_failure(run_id):
                self._record(Incident(at=now, status="failed", message=message, run=run_id))
            settled = max(self.stored.settled, served - self.schedule.window)
            self.update(night=None, waiting=None, retry_at=None, settled=settled)
            self.review()

    def run_now(self, fresh: bool = False) -> None:
        """Starting afresh lifts a pause, since resuming would go on with the paused run."""
        with self._changed:
            if self.stored.paused and not fresh:
                raise BusyError("The daemon is paused. Resume it first.")
            if self.stored.working:
                raise BusyError("A run is in progress. Wait for it to end.")
            newest = max((run.id for run in list_runs(self._output)), default="")
            self.update(night=self._night_from_now(newest if fresh else None))
            self.resume()

    def starts_afresh(self) -> bool:
        """Once a fresh run has its snapshot, a retry or a resume goes on with that run."""
        after = self.stored.night.fresh_after if self.stored.night else None
        runs = list_runs(self._output)
        return after is not None and not any(run.id > after and run.corpus for run in runs)

    def pause(self) -> None:
        with self._changed:
            # Stored first: a pause that a restart would forget must not be reported as done.
            save_state(self._output, self.stored.model_copy(update={"paused": True}))
            self.update(paused=True, waiting=None, retry_at=None)

    def resume(self) -> None:
        """Lift the pause. Work that it held up goes on at once, even if its window has closed."""
        with self._changed:
            if not self.stored.paused:
                return
            night, now = self.stored.night, time.time()
            if night and night.until <= now:
                night = self._night_from_now(night.fresh_after)
            self.update(
                paused=False,
                night=night,
                settled=max(self.stored.settled, now - self.schedule.window),
            )
            self.review()

    def _night_from_now(self, fresh_after: str | None) -> Night:
        now = time.time()
        return Night(slot=now, until=now + self.schedule.window, fresh_after=fresh_after)

    def _tells_its_failure(self, run_id: str | None) -> bool:
        """Its message can name a page, so it stays in the run's events, where `forget` looks."""
        return run_id is not None and Run(self._output / "runs" / run_id).outcome() == "failed"

    def _record(self, incident: Incident) -> None:
        incidents = sorted([*self.stored.incidents, incident], key=lambda each: each.at)
        self.update(incidents=incidents[-constants.KEPT_INCIDENTS :])
