"""A run as Python callers see it: the progress callback and the result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.runs.events import Event, Listener, Outcome, read_events
from agent.runs.folders import Run

ProgressCallback = Callable[[int, float, int, dict[str, Any]], object]


@dataclass(frozen=True)
class TrainResult:
    status: Outcome
    final_loss: float | None
    steps_completed: int
    elapsed_seconds: float
    """Spent on training steps, over all of the run's attempts."""
    output_dir: Path
    """The adapter's folder; the run's folder if there is no adapter."""
    message: str


def step_events(run: Run) -> list[Event]:
    """One event a step. A resume replaces those that followed its checkpoint."""
    steps: list[Event] = []
    for event in read_events(run.events):
        if event["type"] == "step":
            steps[event["step"] - 1 :] = [event]
    return steps


def result_of(run: Run, finished: Event) -> TrainResult:
    last = (step_events(run) or [{}])[-1]
    return TrainResult(
        status=finished["status"],
        final_loss=last.get("loss"),
        steps_completed=last.get("step", 0),
        elapsed_seconds=last.get("elapsed_seconds", 0.0),
        output_dir=run.adapter if run.adapter.exists() else run.folder,
        message=finished["message"],
    )


def calling(callback: ProgressCallback) -> Listener:
    history: list[float] = []

    def listen(event: Event) -> None:
        if event["type"] == "started":
            history[:] = [step["loss"] for step in step_events(event["run"])]
        elif event["type"] == "step":
            history[event["step"] - 1 :] = [event["loss"]]
            keys = ("eta_seconds", "elapsed_seconds", "learning_rate", "tokens_per_second")
            info = {key: event[key] for key in keys} | {"loss_history": list(history)}
            callback(event["step"], event["loss"], event["total_steps"], info)

    return listen
