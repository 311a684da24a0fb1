"""A run's length, batch size and learning rate, from the config and the corpus."""

import math
import time
from dataclasses import dataclass, replace

import torch

from agent.config import TrainingConfig
from agent.training.memory import Footprint

DECAY_SHARE = 0.6
_RATES = {"adamw": 0.6, "adamw8bit": 0.6, "muon": 1.15}
"""Times the model's width."""


@dataclass(frozen=True)
class Plan:
    total_steps: int
    step_tokens: int
    learning_rate: float
    warmup_steps: int
    expected_tokens: int
    """What the run should get through in the time that it has."""
    fixed_length: bool
    """The user set the length, so a time limit pauses the run and does not shorten it."""

    def rate(self, step: int, total_steps: int) -> float:
        """For step 1, 2, …: up in a line, level, then down in a line to zero."""
        warmup = min(self.warmup_steps, total_steps // 2)
        falling = (total_steps + 1 - step) / max(1.0, DECAY_SHARE * total_steps)
        return self.learning_rate * min(1.0, step / (warmup + 1), falling)

    def within(self, tokens: float) -> "Plan":
        """The plan, once it is known that there is time for only `tokens`."""
        if self.fixed_length or tokens >= self.expected_tokens:
            return self
        return replace(self, expected_tokens=int(max(1.0, tokens)))


def make_plan(
    settings: TrainingConfig, wanted: int, affordable: float, processes: int, width: int
) -> Plan:
    """`wanted` is what the corpus calls for, and `affordable` what time allows one process."""
    fixed = bool(settings.max_steps or settings.max_tokens)
    tokens = settings.max_tokens or wanted
    expected = tokens if fixed else max(1.0, min(tokens, affordable))
    if settings.batch_size or settings.gradient_accumulation:
        documents = (settings.batch_size or 1) * (settings.gradient_accumulation or 1)
        step_tokens = documents * settings.max_seq_length
    else:
        # Small steps teach a LoRA the most for each token, so they grow only slowly with the run.
        step_tokens = min(8192, max(512, 2 ** round(math.log2(expected) / 2)))
    steps = math.ceil(tokens / step_tokens)
    if settings.max_steps:
        steps = min(steps, settings.max_steps) if settings.max_tokens else settings.max_steps
    warmup = min(100, (steps if fixed else int(expected / step_tokens)) // 20)
    # More processes get further in the time, and change nothing else.
    expected = steps * step_tokens if fixed else min(tokens, expected * processes)
    return Plan(
        total_steps=steps,
        step_tokens=step_tokens,
        learning_rate=settings.learning_rate or min(3e-3, _RATES[settings.optimizer] / width),
        warmup_steps=warmup if settings.warmup_steps is None else settings.warmup_steps,
        expected_tokens=int(expected),
        fixed_length=fixed,
    )


def matmul_speed(device: torch.device, dtype: torch.dtype) -> float:
    """The device's best FLOP/s in a few large matmuls."""
    size = 4096 if device.type == "cuda" else 1024
    square = torch.full((size, size), 0.5, device=device, dtype=dtype)
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        (square @ square)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def expected_speed(footprint: Footprint) -> float:
    """A guess at tokens a second, for planning. Training measures the real figure."""
    return 0.55 * matmul_speed(footprint.device, footprint.dtype) / footprint.flop_per_token
