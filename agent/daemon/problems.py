"""What is wrong, and what to do about it. Any error here fails /healthz."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypedDict

from agent.daemon.headline import pages_text
from agent.daemon.machine import free_disk
from agent.daemon.state import State
from agent.pipeline.findings import Findings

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


def find_problems(
    output: Path, status: dict[str, Any], state: State | None, found: Findings, damage: str | None
) -> list[Problem]:
    """Errors first. `damage` names a file of the current model that cannot be used."""
    problems = [
        *_last_night(status, state),
        *_of_model(status, damage),
        *_of_corpus(status, found),
        *_of_runs(status, found),
        *(_of_daemon(status, state) if state else ()),
    ]
    if free_disk(output) < _FULL_DISK:
        cause = f"Nothing more can be written to {output}."
        problems.append(_problem("disk", "The disk is full", cause, "Free some space.", error=True))
    # A run that failed on a damaged file says what another problem says.
    causes = {problem["cause"] for problem in problems if problem["kind"] != "failed"}
    problems = [
        each for each in problems if each["kind"] != "failed" or each["cause"] not in causes
    ]
    return sorted(problems, key=lambda problem: problem["level"])


def _last_night(status: dict[str, Any], state: State | None) -> Iterator[Problem]:
    run = status["run"] or {"status": None, "updated_at": 0}
    if run["status"] == "running":
        return
    onward = (status["unfinished"] or {}).get("advice", "")
    retry = f"Mend the cause, then press Run now or use `run`. {onward}".strip()
    if (status["unfinished"] or {}).get("checkpoint"):
        retry += " To drop it, press Start afresh or use `run --fresh`."
    incident = state.incidents[-1] if state and state.incidents else None
    if incident and incident.at >= (run["updated_at"] or 0):
        if incident.status == "missed":
            advice = "Keep the machine awake and free at the slot, or change schedule.cron."
            yield _problem("missed", "A night was missed", incident.message, advice, error=True)
        else:
            yield _problem("failed", "The last run failed", incident.message, retry, error=True)
    elif run["status"] == "failed" and run["message"] != (run["synced"] or {}).get("error"):
        yield _problem("failed", "The last run failed", run["message"], retry, error=True)
    elif run["status"] == "interrupted" and status["state"] != "running":
        cause = "Its process stopped without a word: it was killed, or the machine went down."
        yield _problem("interrupted", "The last run was interrupted", cause, onward, error=True)
    elif run["status"] == "paused" and run["reason"] == "time":
        advice = "If this happens every night, raise schedule.window_hours or shorten the run."
        yield _problem("time", "The last run did not finish in time", run["message"], advice)


def _of_model(status: dict[str, Any], damage: str | None) -> Iterator[Problem]:
    if damage:
        yield _problem("damaged", "The current model is damaged", damage, "", error=True)
    if status["rejection_stands"]:
        run, id = status["newer_run"], status["newer_run"]["id"]
        stays = "The current model stays." if status["current_model"] else "There is no model."
        advice = (
            f"{stays} A run tries again once the pages or settings change, or with `run --fresh`. "
            f"To use this one anyway, see History or run `use {id}`."
        )
        cause = (run["exam"] or {}).get("reason") or run["message"]
        yield _problem(
            "rejected", f"The model of run {id} failed its exam", cause, advice, error=True
        )
    if cut := (status["model"] or {}).get("cut_short"):
        cause = "It got {done:,} of its {planned:,} steps in the time that it had.".format(**cut)
        advice = "Raise schedule.window_hours or training.max_minutes, or narrow the corpus."
        if cut["made_up"]:
            advice = "It went slower than planned, so the next run trains it again."
        yield _problem("cut_short", "The current model was cut short", cause, advice)
    if removed := status["removed_pages"]:
        cause = "; ".join(f"model {id} holds {pages_text(n)}" for id, n in removed.items())
        advice = "New runs leave them out. `hldp-agent forget --removed` deletes these models."
        yield _problem("removed", "Removed pages live on in models", f"M{cause[1:]}.", advice)


def _of_corpus(status: dict[str, Any], found: Findings) -> Iterator[Problem]:
    mirror = status["mirror"]
    if mirror["error"]:
        advice = "`doctor` checks the token and the connection. A good `sync` or run clears this."
        yield _problem("sync", "Notion could not be synced", mirror["error"], advice, error=True)
    elif mirror["failed"]:
        cause = f"Notion did not give {pages_text(mirror['failed'])}; any earlier copy was kept."
        yield _problem("sync", "The sync was incomplete", cause, "`sync` names them.")
    if mirror["notes"]:
        cause, advice = "\n".join(mirror["notes"]), "Once that is mended, `sync` clears this."
        yield _problem("sync_warning", "The sync has warnings", cause, advice)
    if found.unmatched:
        cause = f"In corpus.exclude: {', '.join(map(repr, found.unmatched[:5]))}."
        advice = "A page that it was meant for is being trained. Correct it, or delete it."
        yield _problem("exclusion", "An exclusion matches nothing", cause, advice)
    if found.error:
        title = "The pages cannot be compared with the model"
        yield _problem("corpus", title, found.error, "", error=True)


def _of_runs(status: dict[str, Any], found: Findings) -> Iterator[Problem]:
    run = status["run"] or {}
    if run.get("export_error") and not found.exported:
        advice = "Mend the cause. The next run tries again, as does `export`."
        title = "The export is out of date"
        yield _problem("export", title, run["export_error"], advice, error=True)
    quiet = status["now"] - (run.get("updated_at") or status["now"])
    if run.get("status") == "running" and quiet > _QUIET_SECONDS and status["stage"] != "loading":
        cause = f"Its process lives, but has reported nothing for {quiet // 60:.0f} minutes."
        advice = "These figures are that old. The daemon restarts a run of its own that hangs."
        yield _problem("quiet", "The run has gone quiet", cause, advice)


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
    if state.day_sync_error and daemon["state"] == "running" and not status["mirror"]["error"]:
        title = "Today's edits are not being fetched"
        advice = "Answers come from the mirror as it is. `doctor` checks the token and connection."
        yield _problem("day_sync", title, state.day_sync_error, advice)
    if state.webhook_error:
        advice = "Check schedule.webhook_url."
        yield _problem("webhook", "The webhook was not delivered", state.webhook_error, advice)
