"""The one status object, for `status` and the dashboard: the runs, the daemon and the GPU."""

import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.daemon.corpus_watch import CorpusWatch
from agent.daemon.headline import headline
from agent.daemon.machine import read_gpu
from agent.daemon.model_state import model_state
from agent.daemon.problems import find_problems
from agent.daemon.state import State, heartbeat_file, load_state
from agent.errors import AgentError
from agent.pipeline.findings import Findings
from agent.runs.folders import Run
from agent.runs.models import require_whole
from agent.runs.status import Watcher
from agent.runs.summary import alive, modified
from agent.runs.sync_record import NO_TOKEN, SyncRecord, last_sync

VERSION = 1
_SHOWN = {
    *("host", "pid", "cron", "timezone", "paused"),
    *("working", "working_since", "waiting", "retry_at"),
}


class Report:
    """Reads an output folder, and writes nothing to it.

    The daemon passes its own `state`, which is right even when a full disk cannot store it.
    Given the `config`, it also compares the current model with today's pages and settings.
    """

    def __init__(
        self,
        output: Path,
        state: Callable[[], State] | None = None,
        config: Callable[[], Config] | None = None,
    ) -> None:
        self._output, self._config = output, config
        self._state: Callable[[], State | None] = state or (lambda: load_state(output))
        self._watcher, self._corpus = Watcher(output), CorpusWatch()
        self._lock = threading.Lock()

    def status(self, wait: bool = False) -> dict[str, Any]:
        """Without `wait`, a large corpus is compared in the background, for a later call."""
        # First, so that a night is never shown as over beside the run as it stood before its end.
        state = self._state()
        with self._lock:
            runs = self._watcher.status()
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
            "model": None,
        }
        config = self._config() if self._config else None
        own = runs["current_model"]
        model = Run(self._output / "runs" / own["id"]) if own else None
        found = self._findings(config, model, status, wait)
        status["mirror"] = self._mirror(status, found or Findings(), live, config)
        damage = found.damage if found else None
        try:
            if model:
                status["model"] = model_state(model, status, found, live, config)
                require_whole(model)
        except AgentError as error:
            damage = str(error)
        status["problems"] = find_problems(self._output, status, state, found or Findings(), damage)
        return {**status, "headline": headline(status)}

    def _findings(
        self, config: Config | None, model: Run | None, status: dict[str, Any], wait: bool
    ) -> Findings | None:
        if not config:
            return Findings()
        if status["state"] == "running":  # The run reads the pages itself, and needs the CPU.
            return None
        sign = (status["run"] or {}).get("updated_at"), modified(self._output / "sync.json")
        return self._corpus.look(config, model, sign, wait)

    def _mirror(
        self, status: dict[str, Any], found: Findings, live: State | None, config: Config | None
    ) -> dict[str, Any]:
        synced = (status["run"] or {}).get("synced") or {}
        told = SyncRecord(error=synced.get("error"), failed=synced.get("failed") or 0)
        syncs = not config or config.notion.enabled
        record = (last_sync(self._output) or told) if syncs else SyncRecord()
        lost = NO_TOKEN if live and live.lacks_token and found.synced_at else None
        return {
            "synced_at": found.synced_at,
            "error": lost or record.error,
            "failed": record.failed,
            "notes": [note[:500] for note in record.notes[:5]],
        }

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
