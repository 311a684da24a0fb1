"""What ends a run early: a signal, or the clock."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from agent.config import TrainingConfig


class Paused(BaseException):
    """Not an Exception, so that no library's catch-all swallows it."""

    def __init__(self, reason: Literal["signal", "time"]) -> None:
        self.reason = reason


class StopConditions:
    def __init__(self, settings: TrainingConfig, until: float | None = None) -> None:
        own = time.time() + 60 * (settings.max_minutes or math.inf)
        self.deadline = min(own, until or math.inf)
        self._signals, self._deferring = 0, False

    def seconds_left(self) -> float:
        return self.deadline - time.time()

    def signalled(self) -> bool:
        return self._signals > 0

    def reached(self) -> bool:
        return self.signalled() or self.seconds_left() <= 0

    def check(self) -> None:
        if self.reached():
            raise Paused("signal" if self.signalled() else "time")

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Turn Ctrl-C and SIGTERM into `Paused`. Python lets only the main thread do so."""
        main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
        before = {number: signal.signal(number, self._on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """For work that asks `signalled` and stops by itself. A second Ctrl-C does not wait."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def _on_signal(self, number: int, frame: object) -> None:
        self._signals += 1
        if not self._deferring or (number == signal.SIGINT and self._signals > 1):
            raise Paused("signal")
