"""Keeps the answering process ready between questions, and tells what is not ready yet."""

import time
from contextlib import suppress
from typing import Any

from agent.daemon import constants
from agent.daemon.settings import Settings
from agent.daemon.worker_process import WorkerProcess
from agent.errors import AgentError

_FIRST_LOAD = "Loading the models, which takes a minute, or longer if they must be downloaded"


class WarmUp:
    def __init__(self, worker: WorkerProcess, settings: Settings) -> None:
        self._worker, self._settings = worker, settings
        self.wanted = False
        """A daemon that only trains should hold no model."""
        self._due = self._looked = 0.0
        self._loaded = 0  # Which start of the worker has its models.
        self._load_seconds: float | None = None
        self._ready_at: float | None = None
        self._pending = 0
        self._embedded_at: float | None = None
        self._error: str | None = None

    def soon(self) -> None:
        self._due = 0

    def answered(self) -> None:
        """Under a steady stream of questions, `step` gets no turn to see that the models load."""
        self._loaded = self._worker.starts

    def step(self) -> bool:
        """Do a moment's work, if any is due. Returns whether more remains."""
        with suppress(AgentError, OSError):  # Every request reports a broken .env.
            self.wanted = self.wanted or bool(self._settings.config.secret("ASK_TOKEN"))
        if not self.wanted:
            return False
        started = time.monotonic()
        if started >= self._due:
            self._looked, self._due = started, started + constants.REFRESH_SECONDS
        elif self._can_rest():
            return False
        cold, before = not self._warm(), self._pending
        if cold:
            self._ready_at = self._load_seconds and time.time() + self._load_seconds
        try:
            self._pending, self._error = self._worker.call("prepare", self._looked), None
        except (AgentError, OSError) as error:
            self._pending, self._error = 0, str(error)
            self._due = time.monotonic() + constants.REFRESH_SECONDS
            return False
        seconds, self._loaded = time.monotonic() - started, self._worker.starts
        if cold:
            self._load_seconds = seconds
        elif self._pending < before:
            self._embedded_at = time.time() + seconds * self._pending / (before - self._pending)
        return self._pending > 0

    def notices(self) -> list[dict[str, Any]]:
        if self._error:
            return [{"text": f"Answering is not ready. {self._error}".rstrip("."), "until": None}]
        if not self._warm():
            text = "Loading the models" if self._ready_at else _FIRST_LOAD
            return [{"text": text, "until": self._ready_at}]
        if self._pending:
            text = f"{self._pending:,} sections are found only by their words, not by their meaning"
            return [{"text": text, "until": self._embedded_at}]
        return []

    def _can_rest(self) -> bool:
        if self._worker.running() and not self._worker.up_to_date():
            return False
        return bool(self._error) or (self._warm() and not self._pending)

    def _warm(self) -> bool:
        return self._worker.running() and self._loaded == self._worker.starts
