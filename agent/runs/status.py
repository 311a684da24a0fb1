"""What an output folder says about the newest run, the earlier ones and the stored models."""

import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent.errors import AgentError, InputError
from agent.runs.events import last_event
from agent.runs.finalize import COMPLETED
from agent.runs.folders import Run, list_runs
from agent.runs.models import current_model, last_choice
from agent.runs.removed import removed_pages
from agent.runs.summary import RunSummary, modified
from agent.runs.unfinished import has_checkpoint, how_it_goes_on, keeps_dying

_STEP_FIELDS = ("step", "loss", "learning_rate", "tokens", "tokens_per_second", "elapsed_seconds")
_RESCAN_SECONDS = 10


class Watcher:
    """Answers from the files alone, and keeps what it has read. Not for use by two threads."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self._runs: list[Run] = []
        self._removed: dict[str, int] = {}
        self._candidate: Run | None = None
        self._scanned: object = None
        self._newest = RunSummary(Run(output / "runs" / "none"))
        self._earlier: dict[str, RunSummary] = {}

    def status(self) -> dict[str, Any]:
        """The newest run's progress, the last run that ended, and the current model."""
        current = self._scan()
        summary = self._newest
        run = summary.to_json() if self._runs else None
        running = run is not None and run["status"] == "running"
        ended = [r for r in self._runs[-2:] if r != summary.run] if running else [summary.run]
        stage = summary.field("stage", "stage") if running else None
        training = running and stage in ("training", None)
        progress = {name: summary.field("progress", name) for name in ("done", "total")}
        model = self._summary(current) if current else None
        stopped = run and run["status"] in ("paused", "interrupted")
        unfinished = stopped or (not running and summary.run.resumable())
        return {
            "stage": stage,
            "progress": progress if running and "progress" in summary.latest else None,
            **{name: summary.field("step", name) for name in _STEP_FIELDS},
            "total_steps": summary.field("step", "total_steps")
            or summary.field("plan", "total_steps"),
            "eta_seconds": summary.field("step", "eta_seconds") if training else None,
            **summary.curve(),
            "run": run,
            "last_run": self._summary(ended[-1]) if run and ended else None,
            "current_model": model,
            **self._passed_over(model),
            "unfinished": _unfinished(summary) if unfinished else None,
            "removed_pages": {id: count for id, count in self._removed.items() if count},
        }

    def history(self) -> list[dict[str, Any]]:
        """Every run, newest first."""
        current = self._scan()
        return [
            {
                **self._summary(run),
                "current": run == current,
                "stored": run.id in self._removed,
                "removed_pages": self._removed.get(run.id, 0),
            }
            for run in reversed(self._runs)
        ]

    def curve(self, run_id: str) -> dict[str, list[float]]:
        return RunSummary(find_run(self.output, run_id)).refresh().curve()

    def _scan(self) -> Run | None:
        """Catch up with the folder, and return the current model."""
        current = current_model(self.output)
        latest = self._newest.refresh().latest
        phase = ("finished" in latest, "corpus" in latest)
        # Listing a year of runs costs more than all the rest, so it waits for a sign of change.
        changed = [modified(self.output / name) for name in ("runs", ".models.holder", "sync.json")]
        key = (changed, current, phase, time.time() // _RESCAN_SECONDS)
        if key != self._scanned:
            self._runs = list_runs(self.output)
            self._removed = {r.id: removed_pages(r) for r in self._runs if r.adapter.is_dir()}
            known = {run.id for run in self._runs}
            self._earlier = {id: summary for id, summary in self._earlier.items() if id in known}
            newest = latest_run(self._runs) or Run(self.output / "runs" / "none")
            if newest != self._newest.run:
                self._newest = RunSummary(newest).refresh()
            self._candidate = self._find_candidate()
            self._scanned = key
        return current

    def _find_candidate(self) -> Run | None:
        """The last completed run that was meant to become current, or that was just rejected."""
        for run in reversed(self._runs):
            status = self._summary(run)["status"]
            if status in COMPLETED:
                latest = status == "rejected" and run == self._newest.run
                if status == "promoted" or latest or _was_to_replace(run, status):
                    return run
        return None

    def _passed_over(self, model: dict[str, Any] | None) -> dict[str, Any]:
        """A run that ended after the current model's, and whether its rejection still stands."""
        newer = self._summary(self._candidate) if self._candidate else None
        if newer and model and (newer["updated_at"] or 0) <= (model["updated_at"] or 0):
            newer = None
        stands = bool(newer and newer["status"] == "rejected")
        if newer and stands and (choice := last_choice(self.output)):
            stands = choice.stored < newer["id"]
        return {"newer_run": newer, "rejection_stands": stands}

    def _summary(self, run: Run) -> dict[str, Any]:
        if run == self._newest.run:
            return self._newest.to_json()
        if run.id not in self._earlier:
            self._earlier[run.id] = RunSummary(run, with_curve=False)
        return self._earlier[run.id].refresh().to_json()


def _was_to_replace(run: Run, status: str) -> bool:
    with suppress(AgentError):
        return run.record().promote
    return status == "rejected"  # Its record is lost.


def _unfinished(summary: RunSummary) -> dict[str, Any]:
    run = summary.run
    saved, advice = run.resumable() and has_checkpoint(run), how_it_goes_on(run)
    if saved and keeps_dying(summary):
        advice += " If the settings have changed, the next run starts afresh with the new ones."
    return {"checkpoint": saved, "advice": advice}


def latest_run(runs: list[Run]) -> Run | None:
    """The run that was last at work: the newest, or an older one that has been resumed since."""

    def last_heard(run: Run) -> float:
        return float((last_event(run.events) or {}).get("ts", math.inf if run == runs[-1] else 0))

    older = [run for run in reversed(runs[:-1]) if run.snapshot.is_dir() or run.adapter.is_dir()]
    return max([*runs[-1:], *older], key=last_heard, default=None)


def find_run(output: Path, run_id: str) -> Run:
    for run in list_runs(output):
        if run.id == run_id:
            return run
    raise InputError(f"No run has the id {run_id}. It may have been deleted; reload the list.")
