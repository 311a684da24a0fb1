"""What the soak's dashboard ought to say, from the files and from what the soak itself did."""

from dataclasses import dataclass, field
from pathlib import Path

from agent.runs.folders import list_runs


@dataclass
class Ledger:
    output: Path
    given: dict[str, object] = field(default_factory=dict)
    """The mirror and the settings of each completed run, oldest first."""
    rejected: str | None = None
    """A rejected run, until a later one completes or a model is chosen."""
    sync_failed: bool = False

    def note_night(self, inputs: object, ran: bool) -> None:
        """A night that ran has trained once if its inputs are new, and otherwise not at all."""
        outcomes = {run.id: run.outcome() for run in list_runs(self.output)}
        completed = [id for id, each in outcomes.items() if each in ("promoted", "rejected")]
        new = [id for id in completed if id not in self.given]
        changed = [*self.given.values()][-1:] != [inputs]
        assert len(new) == (ran and changed), "train on a change, and only then"
        for id in new:
            self.given[id] = inputs
            self.rejected = id if outcomes[id] == "rejected" else None

    def check(self, status: dict, health: dict, inputs: object, failed: bool) -> str:
        current = (self.output / "current").resolve(strict=True).parent.name
        errors = {"failed": failed, "rejected": self.rejected, "sync": self.sync_failed}
        expected = sorted(kind for kind, holds in errors.items() if holds)
        assert sorted(health["problems"]) == expected, (expected, status["problems"])
        if expected:
            kind = "attention"
        elif current != [*self.given][-1]:
            kind = "rolled_back"
        else:
            kind = "up_to_date" if self.given[current] == inputs else "behind"
        headline = status["headline"]
        assert headline["kind"] == kind and f"Run {current}," in headline["detail"], (
            kind,
            headline,
        )
        waiting = any(status["model"]["waiting"].values()) or status["model"]["changed_settings"]
        assert bool(waiting) == (self.given[current] != inputs), status["model"]
        return kind
