"""One `run` in a child process, watched until it is gone."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO, Any, Literal

import psutil

import agent
from agent.config import Config
from agent.daemon import constants
from agent.daemon.pdeathsig import child_command
from agent.daemon.settings import freeze
from agent.daemon.state import folder
from agent.errors import AgentError
from agent.runs.folders import list_runs
from agent.runs.status import latest_run
from agent.runs.summary import RunSummary

Stop = Literal["asked", "window", "hung"]
_LINE_BYTES = 2000


@dataclass(frozen=True)
class ChildExit:
    code: int
    stop: Stop | None
    """Why the daemon stopped it, if it did."""
    run: dict[str, Any] | None
    """The summary of its run, if it got as far as starting one."""
    error_text: str

    def failure(self) -> str | None:
        """What went wrong; None if the run reached an outcome of its own, other than `failed`."""
        if self.run and self.run["status"] == "failed":
            return str(self.run["message"])
        if self.run and self.run["status"] not in ("running", "interrupted"):
            return None
        if self.stop == "hung":
            minutes = constants.HANG_SECONDS / 60
            return f"The run hung: it made no progress for {minutes:.0f} minutes, and was killed."
        if self.stop == "window":
            return "The run was killed when its window closed. Raise schedule.window_hours."
        if self.code == -signal.SIGKILL:
            return "The run was killed, as happens when the machine runs out of memory."
        if self.code < 0:
            return f"The run crashed: {signal.strsignal(-self.code)}. See daemon/runs.log."
        return self.error_text or f"The run ended with code {self.code}. See daemon/runs.log."


def run_child(
    config: Config, until: float, fresh: bool, should_stop: Callable[[], bool]
) -> ChildExit:
    """Run one night's work. When this returns, by `until` at the latest, no process is left."""
    output = config.training.output_dir
    # The run aims to end two graces early, is told to stop one grace early, and dies at `until`.
    grace = min(constants.GRACE_SECONDS, (until - time.time()) / 20)
    run = ["run", "--config", str(freeze(config)), "--until", str(int(until - 2 * grace))]
    process = subprocess.Popen(
        child_command(agent, *run, *["--fresh"] * fresh),
        env={**os.environ, "NOTION_TOKEN": config.secret("NOTION_TOKEN") or ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # It names pages. The run's events tell the rest.
        stderr=subprocess.PIPE,
        process_group=0,  # Ctrl-C reaches the daemon alone, which passes it on once.
    )
    tail: deque[str] = deque(maxlen=12)
    copier = threading.Thread(target=_copy, args=(process.stderr, output, tail), daemon=True)
    copier.start()
    watch = _ProgressWatch(output, process.pid)
    stop: Stop | None = None
    try:
        while not stop and not _exits(process, min(constants.TICK_SECONDS, grace / 4)):
            if should_stop():
                stop = "asked"
            elif time.time() >= until - 1.25 * grace:
                stop = "window"
            elif watch.silence() > constants.HANG_SECONDS:
                stop = "hung"
        if stop in ("asked", "window"):
            process.terminate()
            _exits(process, grace)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Its own children go too.
        process.wait()
        copier.join(timeout=5)
    summary = watch.own_run()
    return ChildExit(
        process.returncode, stop, summary.to_json() if summary else None, error_text([*tail])
    )


def export_in_child(config: Config) -> None:
    command = child_command(agent, "export", "--config", str(freeze(config)))
    child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if child.returncode:
        cause = error_text(child.stderr.splitlines())
        raise AgentError(f"That model is now current, but the export failed: {cause}")


def _exits(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


class _ProgressWatch:
    """Signs of progress. The heartbeat is none: its thread beats on while training is stuck."""

    def __init__(self, output: Path, pid: int) -> None:
        self._output, self._pid, self._born = output, pid, time.time() - 1
        self._summary: RunSummary | None = None
        self._sign: object = None
        self._since = time.monotonic()

    def own_run(self) -> RunSummary | None:
        # A child that has finished one run may begin another, as when it abandons the first.
        if not self._summary or "finished" in self._summary.refresh().latest:
            run = latest_run(list_runs(self._output))
            summary = RunSummary(run, with_curve=False).refresh() if run else None
            if summary and summary.field("started", "pid") == self._pid:
                # A container gives its processes the same ids at every start.
                self._summary = summary if summary.field("started", "ts") >= self._born else None
        return self._summary

    def silence(self) -> float:
        """Seconds since the last sign."""
        summary = self.own_run()
        sign: list[object] = [event["ts"] for event in summary.latest.values()] if summary else []
        # A download, in whichever stage, writes no events. Whole MiB, as warnings are no progress.
        with suppress(psutil.Error):
            sign.append(psutil.Process(self._pid).io_counters().write_chars // 2**20)
        if sign != self._sign:
            self._sign, self._since = sign, time.monotonic()
        return time.monotonic() - self._since


class _Log(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk loses the line. The pipe must still be drained, or the run would block."""


def _copy(pipe: IO[bytes], output: Path, tail: deque[str]) -> None:
    file = folder(output) / "runs.log"
    log = _Log(file, maxBytes=constants.LOG_BYTES, backupCount=2, encoding="utf-8", delay=True)
    log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    withheld = False
    with suppress(OSError), pipe, closing(log):
        while line := pipe.readline(_LINE_BYTES):
            if text := line.decode(errors="replace").rstrip():
                tail.append(text)
                if not withheld:
                    # The command's last words can name a page, which may be forgotten later.
                    withheld = text.startswith("Error: ")
                    shown = "Error: the run failed. `status` says why." if withheld else text
                    log.handle(logging.makeLogRecord({"msg": shown}))


def error_text(lines: list[str]) -> str:
    """The command's own error message, or else the last line of a traceback."""
    starts = [index for index, line in enumerate(lines) if line.startswith("Error: ")]
    return "\n".join(lines[starts[-1] if starts else -1 :]).removeprefix("Error: ")[:_LINE_BYTES]
