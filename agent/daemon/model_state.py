"""The current model as it stands today: how it came to be current, and what it lacks."""

from typing import Any

from agent.pipeline.choosing import will_be_made_up
from agent.pipeline.findings import Findings
from agent.runs.folders import Run
from agent.runs.snapshot import changed_settings
from agent.runs.unfinished import length_of

Settings = dict[str, dict[str, Any]]


def model_state(
    run: Run, status: dict[str, Any], found: Findings | None, settings: Settings | None
) -> dict[str, Any]:
    """`found` is None while the pages are being compared. Raises if a stored file is damaged."""
    own, newer = status["current_model"], status["newer_run"]
    changes = found.changes if found else None
    recorded = run.corpus is not None
    changed = changed_settings(run.record(), settings) if settings and recorded else []
    length = length_of(run, own["steps"]) if own["steps"] else None
    origin = "promoted" if own["status"] in ("promoted", "running") else "chosen"
    return {
        "id": run.id,
        "base": run.record().model_name if recorded else own["model_name"],
        "origin": "rolled_back" if newer and not status["rejection_stands"] else origin,
        "checking": found is None,
        "waiting": changes and {name: changes[name] for name in ("added", "changed", "removed")},
        "changed_settings": changed + ["corpus.weights"] * (changes or {}).get("reweighted", 0),
        "cut_short": {
            "done": length.done,
            "planned": length.wanted,
            "made_up": not newer and will_be_made_up(run, length),
        }
        if length and length.cut
        else None,
    }
