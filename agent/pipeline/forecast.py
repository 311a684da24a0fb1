"""What `train --dry-run` tells."""

import math
from pathlib import Path
from typing import Any

import psutil

from agent.config import Config
from agent.model.files import locate
from agent.pipeline.limits import Limits
from agent.pipeline.snapshot import read_trainable, weighted

_CPU_OVERHEAD = 350 * 2**20
"""Compiled kernels, and gaps in the heap."""


def forecast(folder: Path, config: Config) -> dict[str, Any]:
    corpus = read_trainable(folder, config)
    model = locate(config.training.model_name, weights=False)
    from agent.pipeline.course import design_course
    from agent.training.memory import free_memory

    seconds = Limits(config.training).seconds_left()
    processes = config.training.processes or 1
    course = design_course(weighted(corpus.pages), config, model, seconds, processes, None)
    plan, footprint = course.plan, course.footprint
    free = free_memory(footprint.device) - footprint.weights()
    layout = footprint.fit(course.pass_tokens, course.longest, free)
    memory = footprint.weights() + footprint.training(layout, course.longest)
    if footprint.device.type == "cpu":
        memory += psutil.Process().memory_info().rss + _CPU_OVERHEAD
    steps = math.ceil(plan.expected_tokens / plan.step_tokens)
    return {
        "pages": len(corpus.pages),
        "corpus_tokens": course.corpus_tokens,
        "steps": steps,
        "step_tokens": plan.step_tokens,
        "tokens": steps * plan.step_tokens,
        "device": str(footprint.device),
        "memory_bytes": memory,
        "checkpointed_layers": layout.checkpointed,
        "seconds": steps * plan.step_tokens / course.speed,
        "notes": [*corpus.notes, *filter(None, [course.coverage(plan.expected_tokens)])],
    }
