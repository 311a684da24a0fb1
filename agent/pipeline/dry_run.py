"""What `train --dry-run` tells."""

import math
from pathlib import Path
from typing import Any

import psutil

from agent.config import Config
from agent.exam.questions import own_questions
from agent.model.files import locate
from agent.pipeline.reading import read_trainable, weighted
from agent.runs.stopping import StopConditions

_CPU_OVERHEAD = 350 * 2**20
"""Compiled kernels, and gaps in the heap."""


def dry_run(folder: Path, config: Config) -> dict[str, Any]:
    corpus = read_trainable(folder, config)
    model = locate(config.training.model_name, weights=False)
    from agent.lessons.setup import make_setup
    from agent.training.memory import free_memory

    seconds = StopConditions(config.training).seconds_left()
    processes = config.training.processes or 1
    own_questions(config.exam)  # A fault in that file would stop the real run.
    setup = make_setup(weighted(corpus.pages), config, model, seconds, processes, None)
    plan, footprint = setup.plan, setup.footprint
    free = free_memory(footprint.device) - footprint.weights()
    memory_plan = footprint.fit(setup.pass_tokens, setup.longest, free)
    memory = footprint.weights() + footprint.training(memory_plan, setup.longest)
    if footprint.device.type == "cpu":
        memory += psutil.Process().memory_info().rss + _CPU_OVERHEAD
    steps = math.ceil(plan.expected_tokens / plan.step_tokens)
    return {
        "pages": len(corpus.pages),
        "corpus_tokens": setup.corpus_tokens,
        "steps": steps,
        "step_tokens": plan.step_tokens,
        "tokens": steps * plan.step_tokens,
        "device": str(footprint.device),
        "memory_bytes": memory,
        "checkpointed_layers": memory_plan.checkpointed,
        "seconds": steps * plan.step_tokens / setup.speed,
        "notes": [*corpus.notes, *filter(None, [setup.coverage(plan.expected_tokens)])],
    }
