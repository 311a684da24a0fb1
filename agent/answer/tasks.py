"""What the daemon can have the worker do. A request names one of these methods."""

import time
from contextlib import ExitStack
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any

from agent.answer.answerer import Answerer, open_answerer
from agent.answer.browse import find_pages, page_details, page_text
from agent.answer.types import Turn
from agent.config import Config

EMBEDDING_SECONDS = 0.5
"""The longest that a question waits for the vector index to grow."""


class Tasks:
    def __init__(self, config: Config, parent: Connection, stack: ExitStack) -> None:
        self._config, self._parent, self._stack = config, parent, stack
        self._refreshed = -float("inf")
        self._gpu = self.gpu = True

    @cached_property
    def _answerer(self) -> Answerer:
        return self._stack.enter_context(open_answerer(self._config))

    def _as_of(self, moment: float) -> Answerer:
        """Questions that waited together share one look at the files."""
        if self.gpu != self._gpu:
            self._answerer.allow_gpu(self.gpu)
            self._gpu = self.gpu
        if self._refreshed < moment:
            started = time.monotonic()
            self._answerer.refresh()
            self._refreshed = started
        return self._answerer

    def ask(self, at: float, question: str, history: list[Turn], closed_book: bool) -> Any:
        def show(piece: str) -> None:
            self._parent.send(("text", piece))

        return self._as_of(at).ask(question, history, closed_book, show).to_json()

    def search(self, at: float, query: str, count: int) -> Any:
        return [source.to_json() for source in self._as_of(at).search(query, count)]

    def prepare(self, at: float) -> int:
        """Load the models, embed some sections, and tell how many remain."""
        answerer = self._as_of(at)
        answerer.warm_up()
        return answerer.index_vectors(EMBEDDING_SECONDS)

    def pages(self, query: str, offset: int) -> Any:
        return find_pages(query, offset, self._config)

    def page(self, identity: str, heading: str, quote: str, count_tokens: bool) -> Any:
        return page_details(identity, heading, quote, count_tokens, self._config)

    def text(self, identity: str, offset: int, length: int) -> Any:
        return page_text(identity, offset, length, self._config)
