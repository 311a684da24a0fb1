"""The one status object, for `status` and the dashboard: the runs, the daemon and the GPU."""

import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.daemon.machine import read_gpu
from agent.daemon.problems import find_problems
from agent.daemon.state import State, heartbeat_file, load_state
from agent.runs.status import Watcher
from agent.runs.summary import alive, modified

VERSION = 1
_SHOWN = {"host", "pid", "cron", "timezone", "paused", "working", "waiting"}


class Report:
    """Reads an output folder, and writes nothing to it.

    The daemon passes its own `state`, which is right even when a full disk cannot store it.
    """

    def __init__(self, output: Path, state: Callable[[], State] | None = None) -> None:
        self._output = output
        self._state: Callable[[], State | None] = state or (lambda: load_state(output))
        self._watcher = Watcher(output)
        self._lock = threading.Lock()

    def status(self) -> dict[str, Any]:
        with self._lock:
            runs = self._watcher.status()
        state = self._state()
        daemon = self._daemon(state)
        live = state if daemon["state"] == "running" else None
        status = {
            "version": VERSION,
            "now": round(time.time(), 3),
            "state": _overall(runs["run"], live),
            **runs,
            "next_run": live.next_run if live and not live.paused else None,
            "daemon": daemon,
            "gpu": _gpu(runs["run"], live),
        }
        return {**status, "problems": find_problems(self._output, status, state)}

    def history(self) -> list[dict[str, Any]]:
        """The runs, and the nights that have none, newest first."""
        with self._lock:
            rows = self._watcher.history()
        state = self._state()
        by_id = {row["id"]: row for row in rows}
        for incident in state.incidents if state else []:
            told = {"status": incident.status, "message": incident.message}
            if incident.run is None:
                rows.append({"id": None, "started_at": incident.at, **told})
            elif (row := by_id.get(incident.run)) and row["status"] == "interrupted":
                row.update(told)
        return sorted(rows, key=lambda row: row["started_at"] or time.time(), reverse=True)

    def curve(self, run_id: str) -> dict[str, list[float]]:
        return self._watcher.curve(run_id)

    def _daemon(self, state: State | None) -> dict[str, Any]:
        if state is None:
            return {"state": "none"}
        seen = modified(heartbeat_file(self._output))  # A daemon that exits removes the file.
        living = alive(seen, state.host, state.pid)
        return {
            "state": "running" if living else "gone" if seen else "stopped",
            **state.model_dump(include=_SHOWN),
            "until": state.night.until if state.night else None,
        }


def _overall(run: dict[str, Any] | None, daemon: State | None) -> str:
    outcome = run["status"] if run else None
    if outcome == "running" or (daemon and daemon.working):
        return "running"
    if daemon and daemon.paused:
        return "paused"
    if daemon and daemon.night:
        return "waiting"
    return outcome if outcome in ("paused", "interrupted") else "idle"


def _gpu(run: dict[str, Any] | None, daemon: State | None) -> dict[str, Any] | None:
    """The card of the run in progress, whichever machine it is on."""
    if not run or run["status"] != "running":
        return None
    gpu = daemon.gpu if daemon else None
    if gpu is None and run["host"] == socket.gethostname() and run["device"]:
        gpu = read_gpu(run["device"])
    return gpu.model_dump() if gpu else None
