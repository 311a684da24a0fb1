"""The current model as it stands today: how it came to be current, and what it lacks."""

from typing import Any

from agent.config import Config
from agent.daemon.state import State
from agent.pipeline.choosing import will_be_made_up
from agent.pipeline.findings import Findings
from agent.runs.folders import Run
from agent.runs.snapshot import changed_settings, settings_of
from agent.runs.unfinished import length_of


def model_state(
    run: Run,
    status: dict[str, Any],
    found: Findings | None,
    daemon: State | None,
    config: Config | None,
) -> dict[str, Any]:
    """`found` is None while the pages are being compared. Raises if a record is damaged."""
    own, newer = status["current_model"], status["newer_run"]
    origin = "promoted" if own["status"] in ("promoted", "running") else "chosen"
    changes = dict(found.changes or {}) if found else {}
    changed = _changed_settings(run, daemon, config if changes else None)
    changed += ["corpus.weights"] * changes.pop("reweighted", 0)
    return {
        "id": run.id,
        "base": own["model_name"],
        "origin": "rolled_back" if newer and not status["rejection_stands"] else origin,
        "checking": found is None,
        "waiting": changes or None,
        "changed_settings": changed,
        "cut_short": _cut_short(run, own["steps"], is_newest=not newer),
    }


def _changed_settings(run: Run, daemon: State | None, config: Config | None) -> list[str]:
    """A running daemon's settings count, since it may have been started with --set."""
    if run.corpus and daemon and daemon.settings:
        moved = ["corpus.dir"] * (daemon.corpus != run.record().corpus)
        return moved + changed_settings(run.record(), daemon.settings)
    return changed_settings(run.record(), settings_of(config)) if config else []


def _cut_short(run: Run, steps: int | None, is_newest: bool) -> dict[str, Any] | None:
    if not (steps and (length := length_of(run, steps)) and length.cut):
        return None
    made_up = is_newest and will_be_made_up(run, length)
    return {"done": length.done, "planned": length.wanted, "made_up": made_up}
