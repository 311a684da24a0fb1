"""What is known of a run that stopped early, or that ended short of its plan."""

from dataclasses import dataclass

from agent.runs.finalize import staged_adapter
from agent.runs.folders import Run
from agent.runs.summary import RunSummary

_ENOUGH = 0.9


def has_checkpoint(run: Run) -> bool:
    return any(run.checkpoints.glob("step-*.pt")) or staged_adapter(run).exists()


def how_it_goes_on(run: Run) -> str:
    if run.resumable() and has_checkpoint(run):
        return "The next run goes on from its last checkpoint, as does `train --resume`."
    return "It has no checkpoint, so the next run starts from the beginning."


def keeps_dying(summary: RunSummary) -> bool:
    return summary.setbacks >= 2


@dataclass(frozen=True)
class Length:
    """In steps."""

    wanted: int
    expected: float
    """What its time should have allowed."""
    done: int

    @property
    def cut(self) -> bool:
        return self.done < _ENOUGH * (self.wanted - 1)

    @property
    def planned_short(self) -> bool:
        return self.expected < _ENOUGH * (self.wanted - 1)

    @property
    def slowed(self) -> bool:
        return self.cut and self.done < _ENOUGH * self.expected


def length_of(run: Run, steps: int | None = None) -> Length | None:
    """Of a completed run. Given its `steps`, no event is read."""
    steps = steps or RunSummary(run, with_curve=False).refresh().field("step", "step")
    if not (steps and (plan := run.load("plan"))):
        return None
    return Length(plan["total_steps"], plan["expected_tokens"] / plan["step_tokens"], steps)
