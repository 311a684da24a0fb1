"""The Corpus and Ask tabs. Their work is done in child processes, so the daemon stays small."""

import json
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agent.answer import worker as query_worker
from agent.daemon import constants
from agent.daemon.pdeathsig import child_command
from agent.daemon.settings import Settings
from agent.errors import AgentError
from agent.runs.models import current_model


class _Worker:
    """A child that is started by a request, and answers one at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._turn = settings, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._started_with: object = None
        self._used = 0.0

    def present(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def outdated(self) -> bool:
        idle = not self._turn.locked() and time.monotonic() - self._used > constants.IDLE_SECONDS
        return idle or self._started_with != self._situation()

    def _situation(self) -> object:
        config = self._settings.config
        return config, current_model(config.training.output_dir)

    def shut_down(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def request(self, *message: object) -> dict[str, Any]:
        # Requests that queued up would take the threads that serve the status.
        if not self._turn.acquire(timeout=2):
            raise AgentError("It is still working on the last request. Try again in a moment.")
        try:
            reply = self._exchange(message)
        finally:
            self._used = time.monotonic()
            self._turn.release()
        if "error" in reply:
            raise AgentError(reply["error"])
        return reply

    def _exchange(self, message: object) -> dict[str, Any]:
        lines = [message]
        if not self.present() or self._started_with != self._situation():
            self.shut_down()
            config, self._started_with = self._settings.config, self._situation()
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                child_command(query_worker), stdin=pipe, stdout=pipe, text=True, process_group=0
            )
            lines.insert(0, [config.model_dump(mode="json"), str(config.folder)])
        process = self._process
        assert process and process.stdin and process.stdout
        with suppress(OSError, ValueError):
            print(*map(json.dumps, lines), sep="\n", file=process.stdin, flush=True)
            return dict(json.loads(process.stdout.readline()))
        raise AgentError(
            "It stopped before it could answer, as it does when a run starts. Try again."
        )


class QueryClient:
    def __init__(self, settings: Settings, run_is_on: Callable[[], bool]) -> None:
        self._pages, self._model, self._run_is_on = _Worker(settings), _Worker(settings), run_is_on

    def find_pages(self, query: str) -> dict[str, Any]:
        return self._pages.request("pages", query)

    def page(self, identity: str) -> dict[str, Any]:
        return self._pages.request("page", identity)

    def ask(self, question: str, closed_book: bool) -> dict[str, Any]:
        if self._run_is_on():
            raise AgentError("A run needs the GPU now. Ask again when it ends, or pause it.")
        return self._model.request("ask", question, closed_book)

    def stop_idle(self) -> None:
        """Stop a worker that is idle or out of date, and the model when a run starts."""
        for worker in (self._pages, self._model):
            if worker.present() and (
                worker.outdated() or (worker is self._model and self._run_is_on())
            ):
                worker.shut_down()

    def close(self) -> None:
        self._pages.shut_down()
        self._model.shut_down()
