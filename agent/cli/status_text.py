"""The status object, as lines for a terminal."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from agent.cli.commands import printable


def describe(status: dict[str, Any]) -> str:
    lines = [f"{label + ':':<11}{value}" for label, value in _facts(status)]
    for problem in status["problems"]:
        lines += ["", f"{problem['level'].title()}: {problem['title']}."]
        lines += [f"  {problem['cause']}", f"  {problem['advice']}"]
    if status["run"] is None and status["daemon"]["state"] == "none":
        lines += ["", "Nothing has run yet. `doctor` checks the set-up; `serve` runs every night."]
    return printable("\n".join(lines))


def _facts(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    state, daemon = status["state"], status["daemon"]
    detail = status["stage"] or (daemon.get("waiting") if state == "waiting" else None)
    yield "State", f"{state}: {detail}" if detail else state
    if progress := status["progress"]:
        yield "Progress", f"{progress['done']} of {progress['total'] or 'an unknown number'}"
    elif status["step"] and status["run"]["status"] in ("running", "paused", "interrupted"):
        yield "Progress", f"step {status['step']} of {status['total_steps']}"
        yield "Loss", f"{status['loss']:.4f}"
    if (eta := status["eta_seconds"]) is not None:
        yield "ETA", f"{timedelta(seconds=round(eta))}, at {_clock(status['now'] + eta)}"
    if last := status["last_run"]:
        yield "Last run", f"{last['id']} {last['status']}. {last['message']}".strip()
    if status["next_run"]:
        yield "Next run", _clock(status["next_run"])
    elif daemon["state"] == "running" and daemon["paused"]:
        yield "Next run", "none until you press Resume on the dashboard"
    else:
        yield "Next run", "none scheduled"
    model = status["current_model"]
    yield "Model", f"{model['id']}, on {model['model_name']}" if model else "none yet"
    if model and model["exam"] and (new := (model["exam"]["scores"] or {}).get("new")):
        yield "Exam", "{correct} of {total} right".format(**new["generated"])


def _clock(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().strftime("%a %d %b %H:%M %Z")
