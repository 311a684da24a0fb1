"""What `train --dry-run` tells."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from agent.config import Config
from agent.exam.questions import owners_questions
from agent.model.files import locate
from agent.pipeline.reading import read_trainable, weighted
from agent.runs.stopping import StopConditions

if TYPE_CHECKING:
    from agent.lessons.setup import TrainingSetup

_CPU_OVERHEAD = 350 * 2**20
"""Compiled kernels, and gaps in the heap."""
_MARGIN_SECONDS = 14 * 60
"""What the daemon keeps of a window for stopping, and the run for its exam."""


def dry_run(folder: Path, config: Config) -> dict[str, Any]:
    corpus = read_trainable(folder, config)
    model = locate(config.training.model_name, weights=False)
    from agent.lessons.question_generation import TIME_SHARE, writer_name
    from agent.lessons.setup import make_setup
    from agent.model.memory import free_memory

    seconds = StopConditions(config.training).seconds_left()
    processes = config.training.processes or 1
    owners_questions(config)  # A fault in that file would stop the real run.
    setup = make_setup(weighted(corpus.pages), config, model, seconds, processes, None)
    plan, footprint = setup.plan, setup.footprint
    free = free_memory(footprint.device) - footprint.weights()
    memory_plan = footprint.fit(setup.pass_tokens, setup.longest, free)
    memory = footprint.weights() + footprint.training(memory_plan, setup.longest)
    if footprint.device.type == "cpu":
        memory += psutil.Process().memory_info().rss + _CPU_OVERHEAD
    steps = math.ceil(plan.expected_tokens / plan.step_tokens)
    duration = steps * plan.step_tokens / setup.speed
    notes = [*corpus.notes, *filter(None, [setup.coverage(plan.expected_tokens)])]
    if writer_name(config, footprint.device):
        notes.append(f"The writer first takes up to {TIME_SHARE:.0%} of the time, on new passages.")
    return {
        "pages": len(corpus.pages),
        "corpus_tokens": setup.corpus_tokens,
        "steps": steps,
        "step_tokens": plan.step_tokens,
        "tokens": steps * plan.step_tokens,
        "device": str(footprint.device),
        "memory_bytes": memory,
        "checkpointed_layers": memory_plan.checkpointed,
        "seconds": duration,
        "nightly": _in_the_window(setup, steps, duration),
        "notes": notes,
    }


def _in_the_window(setup: "TrainingSetup", steps: int, seconds: float) -> dict[str, Any]:
    """In a scheduled run, an automatic length is cut, and a fixed one pauses."""
    hours = setup.config.schedule.window_hours
    usable = max(0.8 * hours * 3600, hours * 3600 - _MARGIN_SECONDS)
    nights = 1
    if setup.plan.fixed_length:
        nights = math.ceil(seconds / min(usable, 60 * (setup.config.training.max_minutes or 1e9)))
    elif seconds > usable:
        steps = max(1, int(steps * usable / seconds))
    note = setup.coverage(steps * setup.plan.step_tokens) if seconds > usable else None
    return {"window_hours": hours, "steps": steps, "nights": nights, "note": note}
