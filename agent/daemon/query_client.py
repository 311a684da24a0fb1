"""Questions and pages. The work is done in child processes, so the daemon stays small."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from agent.answer.types import REFUSAL, Turn
from agent.corpus.sync_index import last_synced
from agent.daemon import constants
from agent.daemon.machine import read_gpu
from agent.daemon.query_queue import Event, QueryQueue
from agent.daemon.settings import Settings
from agent.daemon.warm_up import WarmUp
from agent.daemon.worker_process import WorkerProcess
from agent.errors import AgentError
from agent.model.prompt import checked_question
from agent.runs.asked import record_question
from agent.runs.models import corpus_folder, current_model

log = logging.getLogger(__name__)
Status = dict[str, Any]


class QueryClient:
    """With no `status` it cannot know when a run starts, and so keeps off the GPU."""

    def __init__(self, settings: Settings, status: Callable[[], Status] | None = None) -> None:
        self._settings, self._status = settings, status
        self._night = False
        self._answerer = WorkerProcess(settings, self._may_use_gpu)
        self._warm_up = WarmUp(self._answerer, settings)
        self._questions = QueryQueue(self._warm_up.step)
        # Pages have a worker of their own, so that opening a source never waits for an answer.
        self._reader, self._last_read = WorkerProcess(settings, lambda: False), 0.0
        self._reading = QueryQueue(self._stop_idle_reader)

    def ask(
        self, question: str, history: Sequence[tuple[str, str]], closed_book: bool
    ) -> Generator[Event]:
        question, at = checked_question(question), time.monotonic()
        turns = [Turn(*turn) for turn in history]
        self._warm_up.wanted = True
        events = self._questions.events(
            lambda show: self._answerer.call("ask", at, question, turns, closed_book, show=show)
        )
        with closing(events):
            for event in events:
                yield self._finished(event["result"]) if "result" in event else event

    def search(self, query: str, count: int) -> list[dict[str, Any]]:
        query, at = checked_question(query), time.monotonic()
        self._warm_up.wanted = True
        return self._questions.result(lambda _: self._answerer.call("search", at, query, count))

    def find_pages(self, query: str, offset: int) -> dict[str, Any]:
        return self._read("pages", query, offset)

    def page(self, identity: str, heading: str, quote: str, count_tokens: bool) -> dict[str, Any]:
        return self._read("page", identity, heading, quote, count_tokens)

    def page_text(self, identity: str, offset: int, length: int) -> dict[str, Any]:
        return self._read("text", identity, offset, length)

    def readiness(self) -> dict[str, Any]:
        """Also starts the answering process, since a question is likely to follow."""
        self._warm_up.wanted = True
        config, notices = self._settings.config, self._warm_up.notices()
        status: Status = self._status() if self._status else {"state": None, "next_run": None}
        writes_here = config.answer.model is not False and not config.answer.base_url
        run_is_on = status["state"] in ("running", "waiting")
        if run_is_on and writes_here and read_gpu(config.training.device):
            eta = status["eta_seconds"]
            until = status["daemon"].get("until") if eta is None else status["now"] + eta
            notices.append({"text": "A run has the GPU, so answers are quoted", "until": until})
        return {
            "notices": notices,
            "has_model": current_model(config.training.output_dir) is not None,
            "next_run": status["next_run"],
            "synced_at": self._synced_at(),
            "keep_days": config.answer.keep_days,
        }

    def pages_changed(self) -> None:
        self._warm_up.soon()

    @contextmanager
    def off_the_gpu(self) -> Iterator[None]:
        self._night = True
        try:
            self._answerer.leave_gpu()
            yield
        finally:
            self._night = False

    def close(self) -> None:
        for queue, worker in ((self._questions, self._answerer), (self._reading, self._reader)):
            queue.close()
            worker.close()

    def _may_use_gpu(self) -> bool:
        if self._status is None or self._night:
            return False
        try:
            return bool(self._status()["state"] != "running")  # As in a manual `train`.
        except (AgentError, OSError):
            return False

    def _finished(self, answer: dict[str, Any]) -> Event:
        self._warm_up.answered()
        config = self._settings.config
        if answer["kind"] == "refused" and config.answer.keep_days:
            try:
                record_question(
                    config.training.output_dir, corpus_folder(config), answer["question"]
                )
            except (AgentError, OSError) as error:  # A full disk must not cost the answer.
                log.warning("A refused question could not be stored: %s", error)
        return {"answer": answer, "caveat": _caveat(answer), "synced_at": self._synced_at()}

    def _synced_at(self) -> float | None:
        try:
            return last_synced(corpus_folder(self._settings.config))
        except (AgentError, OSError):  # The sync reports a damaged index.
            return None

    def _read(self, task: str, *arguments: object) -> dict[str, Any]:
        try:
            return self._reading.result(lambda _: self._reader.call(task, *arguments))
        finally:
            self._last_read = time.monotonic()

    def _stop_idle_reader(self) -> bool:
        if time.monotonic() - self._last_read > constants.IDLE_SECONDS:
            self._reader.stop()
        return False


def _caveat(answer: dict[str, Any]) -> str:
    if answer["kind"] == "refused":
        return REFUSAL
    if answer["kind"] != "memory":
        return ""
    checked = "A page agrees." if answer["supported"] else "No page supports it: do not rely on it."
    return f"From the model's memory. {checked}"
