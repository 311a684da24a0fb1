"""The training loop."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Protocol

from agent.errors import DeadEndError
from agent.training.checkpoints import load_checkpoint, save_checkpoint
from agent.training.dataloader import DataLoader
from agent.training.engine import Engine
from agent.training.plan import Plan

SAVE_SECONDS = 300
MOST_FAILED_STEPS = 5


class Emit(Protocol):
    def __call__(self, type: str, **fields: object) -> None: ...


@dataclass
class Position:
    total_steps: int
    step: int = 0
    elapsed_seconds: float = 0.0
    failed_steps: int = 0


class Throughput:
    """Tokens a second over the last few minutes. The first step, which warms up, soon drops out."""

    def __init__(self) -> None:
        self._steps: deque[tuple[int, float]] = deque()
        self._count, self._tokens, self._seconds = 0, 0, 0.0

    def add(self, tokens: int, seconds: float) -> float:
        self._steps.append((tokens, seconds))
        self._count += 1
        self._tokens += tokens
        self._seconds += seconds
        if self._count == 2 or (self._seconds > 2 * SAVE_SECONDS and len(self._steps) > 10):
            tokens, seconds = self._steps.popleft()
            self._tokens -= tokens
            self._seconds -= seconds
        return self._tokens / self._seconds


@dataclass
class Trainer:
    engine: Engine
    loader: DataLoader
    plan: Plan
    checkpoints: Path
    save_steps: int | None
    emit: Emit

    def __post_init__(self) -> None:
        self.at = Position(self.plan.total_steps)
        if state := load_checkpoint(self.checkpoints, self.engine.note):
            self.engine.load_state_dict(state["engine"])
            self.loader.load_state_dict(state["feed"])
            self.at = Position(**state["position"])
        self._saved_step, self._saved_time = self.at.step, time.monotonic()

    def train(
        self, deadline: float, stopped: Callable[[], bool]
    ) -> Literal["signal", "time"] | None:
        """Train to the end, or save and say why not. `deadline` is in Unix seconds."""
        at, throughput, step_seconds = self.at, Throughput(), 0.0
        clock = time.monotonic()
        while at.step < at.total_steps:
            # Once its speed is known, an automatic length is cut to fit, and need not pause.
            fitted = step_seconds > 0 and not self.plan.fixed_length
            if stopped() or (time.time() + step_seconds > deadline and not fitted):
                self.save()
                return "signal" if stopped() else "time"

            batch, rate = self.loader.next_batch(), self.plan.rate(at.step + 1, at.total_steps)
            loss = self.engine.step(batch, rate, meanwhile=self.loader.prefetch)
            if not math.isfinite(loss):
                self._skip()
                continue

            seconds = time.monotonic() - clock
            clock += seconds
            speed = throughput.add(sum(len(document.tokens) for document in batch), seconds)
            step_seconds = self.plan.step_tokens / speed
            at.step += 1
            at.elapsed_seconds += seconds
            if not self.plan.fixed_length and at.step < at.total_steps:
                self._fit((deadline - time.time()) / step_seconds)
            self.emit(
                "step",
                step=at.step,
                total_steps=at.total_steps,
                loss=round(loss, 6),
                learning_rate=rate,
                tokens=sum(self.loader.tokens.values()),
                tokens_per_second=round(speed, 1),
                elapsed_seconds=round(at.elapsed_seconds, 3),
                eta_seconds=round((at.total_steps - at.step) * step_seconds, 3),
            )
            if at.step < at.total_steps and self._save_is_due():
                self.save()
        return None

    def _fit(self, affordable: float) -> None:
        """Move the end, and so the decay, to within the steps that there is time for."""
        at = self.at
        left = at.total_steps - at.step
        # The gap between the two bounds keeps the total from moving at every step.
        if left > affordable or (left < 0.9 * affordable - 1 and at.step < 0.4 * at.total_steps):
            at.total_steps = int(min(self.plan.total_steps, at.step + max(1, 0.97 * affordable)))

    def _skip(self) -> None:
        self.at.failed_steps += 1
        if self.at.failed_steps >= MOST_FAILED_STEPS + self.at.step // 1000:
            raise DeadEndError(
                f"The loss or its gradient was not finite in {self.at.failed_steps} batches, by "
                f"step {self.at.step + 1}. Lower training.learning_rate, or leave it automatic."
            )
        self.engine.note(f"Skipped a batch at step {self.at.step + 1}: its loss was not finite.")

    def _save_is_due(self) -> bool:
        if self.save_steps:
            return self.at.step % self.save_steps == 0
        return time.monotonic() - self._saved_time > SAVE_SECONDS

    def save(self) -> None:
        if self.at.step == self._saved_step:
            return
        state = {
            "engine": self.engine.state_dict(),
            "feed": self.loader.state_dict(),
            "position": asdict(self.at),
        }
        save_checkpoint(self.checkpoints, self.at.step, state)
        self._saved_step, self._saved_time = self.at.step, time.monotonic()
        self.emit("checkpoint", step=self.at.step)
