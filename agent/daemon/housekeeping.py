"""Keeps months of runs within bounds."""

from pathlib import Path

from agent.daemon import constants
from agent.runs.events import parse_event
from agent.runs.exports import exports_of
from agent.runs.finalize import COMPLETED
from agent.runs.folders import Run, list_runs
from agent.runs.models import models_lock, prune_models
from agent.runs.summary import RunSummary
from agent.storage import PARTIAL, atomic, remove

# A thinned record is well below this, so none is rewritten twice.
_LARGE_RECORD = 2**18


def tidy(output: Path, keep_models: int) -> None:
    """Prune models, delete the oldest runs, and thin the steps of old ones.

    The caller holds the training lock.
    """
    prune_models(output, keep_models)
    runs = list_runs(output)
    # Each corpus is compared with its last completed run, to tell whether anything changed.
    completed = {run.corpus: run for run in runs if run.outcome() in COMPLETED}
    spared = {*completed.values(), *runs[-1:]}
    doomed = output / "runs" / f".deleted{PARTIAL}"
    with models_lock(output):
        remove(doomed)
        for index, run in enumerate(runs):
            if run in spared or run.adapter.is_dir() or run.resumable():
                continue
            # `forget` needs the manifest of a run for as long as an export of it exists.
            if index < len(runs) - constants.KEPT_RUNS and not exports_of(run):
                remove(run.folder.rename(doomed))
            elif run.events.exists() and run.events.stat().st_size > _LARGE_RECORD:
                _thin(run)


def _thin(run: Run) -> None:
    """Keep the steps that the dashboard draws, and every event that its history shows."""
    drawn = set(RunSummary(run).refresh().curve()["loss_steps"])
    with atomic(run.events) as partial, run.events.open("rb") as old, partial.open("wb") as new:
        for line in old:
            if event := parse_event(line):
                routine = event["type"] in ("step", "progress", "checkpoint")
                if not routine or (event["type"] == "step" and event["step"] in drawn):
                    new.write(line)
