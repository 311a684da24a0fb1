"""The daemon's side of `agent.answer.worker`: starting it, calling it and replacing it."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from agent.answer import worker
from agent.config import Config
from agent.daemon import constants
from agent.daemon.machine import read_gpu
from agent.daemon.pdeathsig import child_command
from agent.daemon.settings import Settings
from agent.errors import AgentError

Show = Callable[[str], None]


class WorkerDied(AgentError):
    pass


class WorkerProcess:
    """Started by a call. One thread makes all calls: the child dies with the one that forked it."""

    def __init__(self, settings: Settings, may_use_gpu: Callable[[], bool]) -> None:
        self._settings, self._may_use_gpu = settings, may_use_gpu
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._started_with: object = None
        self._given_gpu = self._closed = False
        self.starts = 0

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def up_to_date(self) -> bool:
        same_config = self._started_with == _relevant(self._settings.config)
        return same_config and self._given_gpu == self._may_use_gpu()

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def close(self) -> None:
        self._closed = True
        self.stop()

    def leave_gpu(self) -> None:
        """Return once the card is free, for any thread. `may_use_gpu` must already say no."""
        if read_gpu(self._settings.config.training.device):
            finished = self._turn.acquire(timeout=constants.LAST_ANSWER_SECONDS)
            if self._given_gpu:
                self.stop()
            if finished:
                self._turn.release()

    def call(self, task: str, *arguments: object, show: Show = lambda _: None) -> Any:
        """A worker that dies is replaced and asked again, unless it had begun to answer."""
        begun = False

        def show_piece(piece: str) -> None:
            nonlocal begun
            begun = True
            show(piece)

        try:
            return self._exchange(task, arguments, show_piece)
        except WorkerDied:
            if begun or self._closed:
                raise
        return self._exchange(task, arguments, show)

    def _exchange(self, task: str, arguments: object, show: Show) -> Any:
        with self._turn:
            connection = self._connect()
            # A first download has no bound but its own timeouts.
            patience = None if task == "prepare" else constants.ANSWER_SECONDS
            with suppress(OSError, EOFError):
                connection.send((self._given_gpu, task, arguments))
                while connection.poll(patience):
                    kind, value = connection.recv()
                    if kind == "result":
                        return value
                    if kind == "error":
                        raise value
                    show(value)
                self.stop()
                raise AgentError("The answering process hung, and was replaced. Ask again.")
            self.stop()
        raise WorkerDied(
            "The answering process stopped, and was replaced. Ask again; if it keeps happening, "
            "the output of `serve` has the cause."
        )

    def _connect(self) -> Connection:
        config, had_gpu = self._settings.config, self._given_gpu
        self._given_gpu = self._may_use_gpu()
        # Freeing the models would leave CUDA's own context on the card.
        leaving_gpu = had_gpu and not self._given_gpu and read_gpu(config.training.device)
        if leaving_gpu or self._started_with != _relevant(config):
            self.stop()
        if self._connection is None or not self.running():
            self._connection, childs_end = Pipe()
            with childs_end:
                self._process = subprocess.Popen(
                    child_command(worker),
                    stdin=childs_end.fileno(),
                    stdout=sys.stderr,
                    process_group=0,
                )
            self._started_with, self.starts = _relevant(config), self.starts + 1
            self._connection.send(config)
        return self._connection


def _relevant(config: Config) -> object:
    """The settings whose change needs a new worker."""
    trained = config.training.output_dir, config.training.device, config.training.model_name
    return config.notion, config.corpus, config.hldp, config.answer, trained
