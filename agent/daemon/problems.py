"""What is wrong, and what to do about it. Any error here fails /healthz."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypedDict

from agent.daemon.machine import free_disk
from agent.daemon.state import State

_QUIET_SECONDS = 300
_FULL_DISK = 2**20


class Problem(TypedDict):
    kind: str
    level: Literal["error", "warning"]
    title: str
    cause: str
    advice: str


def _problem(kind: str, title: str, cause: str, advice: str, *, error: bool = False) -> Problem:
    level: Literal["error", "warning"] = "error" if error else "warning"
    return Problem(kind=kind, level=level, title=title, cause=cause, advice=advice)


def find_problems(output: Path, status: dict[str, Any], state: State | None) -> list[Problem]:
    """Errors first."""
    found = [*_last_night(status, state), *_of_runs(status)]
    if state:
        found += _of_daemon(status, state)
    if free_disk(output) < _FULL_DISK:
        cause = f"Nothing more can be written to {output}."
        found.append(_problem("disk", "The disk is full", cause, "Free some space.", error=True))
    return sorted(found, key=lambda problem: problem["level"])


def _last_night(status: dict[str, Any], state: State | None) -> Iterator[Problem]:
    run = status["run"] or {"status": None, "updated_at": 0}
    if run["status"] == "running":
        return
    retry = "The current model is untouched. Mend the cause, then press Run now or use `run`."
    incident = state.incidents[-1] if state and state.incidents else None
    if incident and incident.at >= (run["updated_at"] or 0):
        if incident.status == "missed":
            advice = "Keep the machine awake and free at the slot, or change schedule.cron."
            yield _problem("missed", "A night was missed", incident.message, advice, error=True)
        else:
            yield _problem("failed", "The last run failed", incident.message, retry, error=True)
    elif run["status"] == "failed":
        yield _problem("failed", "The last run failed", run["message"], retry, error=True)
    elif run["status"] == "interrupted" and status["state"] != "running":
        cause = "Its process stopped without a word: it was killed, or the machine went down."
        advice = "The next run continues from its last checkpoint, as does `train --resume`."
        yield _problem("interrupted", "The last run was interrupted", cause, advice, error=True)
    elif run["status"] == "rejected":
        advice = "The current model stays. History shows the scores, and can make this one current."
        title = "The last model failed its exam"
        yield _problem("rejected", title, run["message"], advice, error=True)
    elif run["status"] == "paused" and run["reason"] == "time":
        advice = "If this happens every night, raise schedule.window_hours or shorten the run."
        yield _problem("time", "The last run did not finish in time", run["message"], advice)


def _of_runs(status: dict[str, Any]) -> Iterator[Problem]:
    run = status["run"] or {}
    synced = run.get("synced") or {}
    if synced.get("error"):
        advice = "The run used the last good mirror. `doctor` checks the token and the connection."
        yield _problem("sync", "Notion could not be synced", synced["error"], advice, error=True)
    elif synced.get("failed"):
        cause = f"Notion did not give {_pages(synced['failed'])}; any earlier copy was kept."
        yield _problem("sync", "The sync was incomplete", cause, "`sync` names them.")
    if run.get("export_error"):
        advice = "Mend the cause. The next run tries again, as does `export`."
        yield _problem(
            "export", "The export is out of date", run["export_error"], advice, error=True
        )
    quiet = status["now"] - (run.get("updated_at") or status["now"])
    if run.get("status") == "running" and quiet > _QUIET_SECONDS and status["stage"] != "loading":
        cause = f"Its process lives, but has reported nothing for {quiet // 60:.0f} minutes."
        advice = "These figures are that old. The daemon restarts a run of its own that hangs."
        yield _problem("quiet", "The run has gone quiet", cause, advice)
    if removed := status["removed_pages"]:
        cause = "; ".join(f"model {id} holds {_pages(count)}" for id, count in removed.items())
        advice = "New runs leave them out. `forget PAGE` deletes the models that hold one."
        yield _problem("removed", "Removed pages live on in models", f"M{cause[1:]}.", advice)


def _of_daemon(status: dict[str, Any], state: State) -> Iterator[Problem]:
    daemon, advice = status["daemon"], "Start it with `hldp-agent serve`."
    if daemon["state"] == "gone":
        cause = f"It stopped answering on {state.host}. No run will start."
        yield _problem("daemon", "The daemon is gone", cause, advice, error=True)
    elif daemon["state"] == "stopped":
        # Stopping it is a choice, until a night passes that nothing else made up for.
        due, last = state.next_run or 0, (status["run"] or {}).get("updated_at") or 0
        overdue = last < due < status["now"] - state.window_hours * 3600
        cause = "It was stopped, so no run is scheduled."
        yield _problem("daemon", "The daemon is not running", cause, advice, error=overdue)
    elif state.config_error:
        advice = "The daemon keeps the settings that it had."
        yield _problem("config", "A config edit was not applied", state.config_error, advice)
    if state.webhook_error:
        advice = "Check schedule.webhook_url."
        yield _problem("webhook", "The webhook was not delivered", state.webhook_error, advice)


def _pages(count: int) -> str:
    return "1 page" if count == 1 else f"{count} pages"
