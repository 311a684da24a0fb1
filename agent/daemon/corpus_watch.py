"""Compares the corpus with the current model, in a thread: 50,000 files take a second or two."""

import threading
import time

from agent.config import Config
from agent.pipeline.findings import Findings, find
from agent.pipeline.page_changes import Comparer
from agent.runs.folders import Run

_PATIENCE_SECONDS = 0.3
_REST = 30
"""Times the CPU time of a comparison, before the next."""


class CorpusWatch:
    def __init__(self) -> None:
        self._comparer, self._lock = Comparer(), threading.Lock()
        self._thread = threading.Thread()
        self._found: tuple[object, Findings] = (None, Findings())
        self._cost = self._due = self._awaited_until = 0.0

    def look(self, config: Config, model: Run | None, sign: object, wait: bool) -> Findings | None:
        """The latest findings; None while a slow comparison is due to a change of `sign`."""
        key = (config, model, sign)
        with self._lock:
            now = time.monotonic()
            if not self._thread.is_alive() and (key != self._found[0] or now >= self._due):
                self._awaited_until = now + _PATIENCE_SECONDS * (self._cost < _PATIENCE_SECONDS)
                work = (config, model, key)
                self._thread = threading.Thread(target=self._compare, args=work, daemon=True)
                self._thread.start()
            thread = self._thread
        thread.join(None if wait else self._awaited_until - time.monotonic())
        found_for, findings = self._found
        return findings if found_for == key else None

    def _compare(self, config: Config, model: Run | None, key: object) -> None:
        began = time.thread_time()
        found = find(config, model, self._comparer)
        # The lesser of two, since the first comparison also pays for imports.
        before, self._cost = self._cost, time.thread_time() - began
        self._due = time.monotonic() + _REST * min(before, self._cost)
        self._found = key, found
