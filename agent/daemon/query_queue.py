"""Requests that take turns at one worker, in the order in which they came."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from agent.daemon import constants
from agent.daemon.worker_process import Show
from agent.errors import AgentError
from agent.storage import explain
from dashboard.interface import QueueFull

log = logging.getLogger(__name__)
Event = dict[str, Any]
_STOPPING = "The server is stopping. Ask again once it is back."


@dataclass(eq=False)
class _Request:
    work: Callable[[Show], Any]
    events: SimpleQueue[Event | AgentError] = field(default_factory=SimpleQueue)


class QueryQueue:
    """With no request waiting, its thread calls `idle`, which tells whether it has more to do."""

    def __init__(self, idle: Callable[[], bool]) -> None:
        self._idle, self._changed = idle, threading.Condition()
        self._requests: deque[_Request] = deque()  # The first is the one in hand.
        self._closed = False
        threading.Thread(target=self._serve, name="queries", daemon=True).start()

    def events(self, work: Callable[[Show], Any]) -> Generator[Event]:
        """Pieces of `text`, then the `result`; meanwhile, how many are `waiting` ahead.

        Closing it gives up its place.
        """
        request = _Request(work)
        with self._changed:
            if self._closed:
                raise AgentError(_STOPPING)
            if len(self._requests) >= constants.QUEUE_LENGTH:
                raise QueueFull(
                    f"{constants.QUEUE_LENGTH} requests are already waiting. Try again in a moment."
                )
            self._requests.append(request)
            self._changed.notify()
        try:
            while True:
                try:
                    event = request.events.get(timeout=constants.TICK_SECONDS)
                except Empty:
                    event = {"waiting": self._ahead_of(request)}
                if isinstance(event, AgentError):
                    raise event
                yield event
                if "result" in event:
                    return
        finally:
            self._remove(request)

    def result(self, work: Callable[[Show], Any]) -> Any:
        return deque(self.events(work), maxlen=1)[0]["result"]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for request in self._requests:
                request.events.put(AgentError(_STOPPING))
            self._changed.notify()

    def _ahead_of(self, request: _Request) -> int:
        with self._changed:
            return self._requests.index(request) if request in self._requests else 0

    def _remove(self, request: _Request) -> None:
        with self._changed, suppress(ValueError):
            self._requests.remove(request)

    def _serve(self) -> None:
        busy = False
        while True:
            with self._changed:
                pause = 0 if busy else constants.TICK_SECONDS
                self._changed.wait_for(lambda: self._requests or self._closed, pause)
                if self._closed:
                    return
                request = self._requests[0] if self._requests else None
            if request:
                outcome = self._outcome(request)
                self._remove(request)
                request.events.put(outcome)
                continue
            try:
                busy = self._idle()
            except Exception:  # This thread must outlive any fault, or all would wait for ever.
                log.exception("The answering process could not be kept ready.")
                busy = False

    def _outcome(self, request: _Request) -> Event | AgentError:
        try:
            return {"result": request.work(lambda piece: request.events.put({"text": piece}))}
        except AgentError as error:
            return error
        except OSError as error:
            return AgentError(explain(error))
        except Exception as error:
            log.exception("A request failed.")
            return AgentError(f"Unexpected {error!r}. The output of `serve` has the traceback.")
