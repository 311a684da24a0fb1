"""Writes each of a run's events to its file, and passes it to the listeners."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent.runs.events import Event, Listener, append_event
from agent.runs.folders import Run

logger = logging.getLogger(__name__)


@dataclass
class EventLog:
    run: Run
    listeners: Sequence[Listener]
    current_stage: str | None = None
    _progress_time: float = 0.0

    def emit(self, type: str, **fields: Any) -> None:
        event = {"ts": time.time(), "type": type, **fields}
        with suppress(OSError):  # A full disk is reported by the next save, which matters more.
            append_event(self.run.events, type, **fields)
        self.notify(event)

    def notify(self, event: Event) -> None:
        for listener in self.listeners:
            try:
                listener({**event, "run": self.run})
            except Exception:
                logger.exception("A progress callback failed. The run goes on.")

    def note(self, message: str) -> None:
        self.emit("note", message=message)

    def stage(self, stage: str) -> None:
        self.current_stage = stage
        self.emit("stage", stage=stage)

    def progress(self, done: int, total: int | None) -> None:
        if time.monotonic() - self._progress_time >= 1:
            self._progress_time = time.monotonic()
            self.emit("progress", stage=self.current_stage, done=done, total=total)
