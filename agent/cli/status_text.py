"""The status object, as lines for a terminal."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from agent.cli.commands import printable

_ORIGINS = {"rolled_back": " (you rolled back to it)", "chosen": " (chosen by you)"}


def describe(status: dict[str, Any]) -> str:
    lines = [f"{label + ':':<11}{value}" for label, value in _facts(status)]
    for problem in status["problems"]:
        lines += ["", f"{problem['level'].title()}: {problem['title']}."]
        lines += [f"  {text}" for text in (problem["cause"], problem["advice"]) if text]
    if status["run"] is None and status["daemon"]["state"] == "none":
        lines += ["", "Nothing has run yet. `doctor` checks the set-up; `serve` runs every night."]
    return printable("\n".join(lines))


def _facts(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    state, daemon, headline = status["state"], status["daemon"], status["headline"]
    yield "Now", f"{headline['title']}. {headline['detail']}".strip()
    detail = status["stage"] or (daemon.get("waiting") if state == "waiting" else None)
    yield "State", f"{state}: {detail}" if detail else state
    if progress := status["progress"]:
        yield "Progress", f"{progress['done']} of {progress['total'] or 'an unknown number'}"
    elif status["step"] and status["run"]["status"] in ("running", "paused", "interrupted"):
        yield "Progress", f"step {status['step']} of {status['total_steps']}"
        yield "Loss", f"{status['loss']:.4f}"
    if (eta := status["eta_seconds"]) is not None:
        yield "ETA", f"{timedelta(seconds=round(eta))}, at {_clock(status['now'] + eta)}"
    if retry := daemon.get("retry_at"):
        yield "Retry", _clock(retry)
    if last := status["last_run"]:
        # What it said of the current model was true only at the time.
        message = "" if last["status"] in ("promoted", "kept", "rejected") else last["message"]
        yield "Last run", f"{last['id']} {last['status']}. {message}".strip()
    if status["next_run"]:
        yield "Next run", _clock(status["next_run"])
    elif daemon["state"] == "running" and daemon["paused"]:
        yield "Next run", "none until you press Resume on the dashboard"
    else:
        yield "Next run", "none scheduled"
    if synced_at := status["mirror"]["synced_at"]:
        yield "Synced", _clock(synced_at)
    model = status["current_model"]
    origin = _ORIGINS.get((status["model"] or {}).get("origin", ""), "")
    yield "Model", f"{model['id']}, on {model['model_name']}{origin}" if model else "none yet"
    if model and model["exam"] and (new := (model["exam"]["scores"] or {}).get("new")):
        yield "Exam", "{correct} of {total} right".format(**new["generated"])


def _clock(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().strftime("%a %d %b %H:%M %Z")
