"""Ending a run, in an order that the next start can complete after a crash."""

from pathlib import Path

from agent.runs.events import Event, append_event
from agent.runs.folders import Run, list_runs
from agent.runs.links import restore_links
from agent.runs.models import models_lock, promote
from agent.storage import PARTIAL, fsync, remove

COMPLETED = ("promoted", "kept", "rejected")


def staged_adapter(run: Run) -> Path:
    """Where the adapter waits for its exam."""
    return run.checkpoints / "adapter"


def last_completed(output: Path, corpus: Path) -> Run | None:
    runs = reversed(list_runs(output))
    return next((r for r in runs if r.outcome() in COMPLETED and r.corpus == corpus), None)


def last_resumable(output: Path, corpus: Path) -> Run | None:
    runs = reversed(list_runs(output))
    return next((run for run in runs if run.resumable() and run.corpus == corpus), None)


def apply_verdict(run: Run, verdict: Event) -> Event:
    """Store the model, and promote it if it may be. Gives the verdict as it then stands.

    With the verdict stored first, each later step can be repeated.
    """
    run.store("verdict", verdict)
    if staged_adapter(run).exists():
        staged_adapter(run).rename(run.adapter)
        fsync(run.folder)
    if verdict["status"] == "promoted" and (choice := promote(run)):
        message = (
            f"Run {choice.run} was made current while this one trained, so it stays. "
            f"`use {run.id}` makes this one current."
        )
        return {"status": "kept", "message": message}
    return verdict


def finish(run: Run, verdict: Event) -> Event:
    event = append_event(run.events, "finished", **verdict)
    drop_progress(run)
    return event


def drop_progress(run: Run) -> None:
    """Delete what only a resume needs."""
    for path in (run.snapshot, run.checkpoints, *run.folder.glob(f".*{PARTIAL}")):
        remove(path)
    (run.folder / "verdict.json").unlink(missing_ok=True)


def abandon(run: Run, why: str) -> None:
    append_event(run.events, "finished", status="failed", message=f"Abandoned: {why}.")
    drop_progress(run)


def recover(output: Path) -> Run | None:
    """Finish what a crash left half done. Needs the training lock. Gives a run it completed."""
    with models_lock(output):
        restore_links(output)
    completed = None
    for run in list_runs(output):
        if run.outcome() not in COMPLETED and (verdict := run.load("verdict")):
            if staged_adapter(run).exists() or run.adapter.exists():
                finish(run, apply_verdict(run, verdict))
                completed = run
        elif not run.resumable():
            drop_progress(run)
    return completed
