"""One optimizer step, whatever the path, the device and the memory."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from accelerate.utils.memory import should_reduce_batch_size as is_out_of_memory
from torch import Tensor

from agent.config import OptimizerName
from agent.errors import DeadEndError
from agent.model.adapter import trainable
from agent.model.base import release_memory
from agent.training.distributed.group import ProcessGroup
from agent.training.documents import Document, passes
from agent.training.kernels.fast import FastPath, applies_to
from agent.training.memory import MemoryPlan
from agent.training.optimizers import Replicated
from agent.training.plain import PlainPath

LossFunction = Callable[[Sequence[Document], float | None, int], Tensor]

# Rounding to bf16 alone moves a gradient by several percent, and on Qwen by 13.
MOST_LOSS_ERROR, MOST_GRADIENT_ERROR = 0.02, 0.25

logger = logging.getLogger(__name__)


class Engine:
    def __init__(
        self,
        model: Any,
        memory_plan: MemoryPlan,
        keep_dense: bool,
        note: Callable[[str], None],
        group: ProcessGroup | None = None,
        optimizer: OptimizerName = "adamw",
        sharded: bool = False,
        samples: Sequence[Sequence[Document]] = (),
    ) -> None:
        """The fast path is checked on `samples`, before ZeRO can hook into the gradients."""
        self.model, self.memory_plan, self.note = model, memory_plan, note
        self.group, self.plain = group or ProcessGroup(), PlainPath(model)
        self.parameters = trainable(model)
        # All gradients are views of one tensor, so that clearing or measuring them is one call.
        sizes = [parameter.numel() for parameter in self.parameters.values()]
        self.gradient = torch.zeros(sum(sizes), device=model.device)
        for parameter, grad in zip(
            self.parameters.values(), self.gradient.split(sizes), strict=True
        ):
            parameter.grad = grad.view_as(parameter)
        self.path: LossFunction = self.plain
        if applies_to(model.config):
            self.path = FastPath(model, keep_dense)
        else:
            self._fall_back(f"There is no fast path for {model.config.model_type} models")
        self.fast_path_error: float | None = None
        """How far the fast path's gradient was from the plain one's, as a share of its length."""
        if samples:
            self.check_fast_path(samples)
        if sharded:
            from agent.training.distributed.zero import Sharded

            self.optimizer: Any = Sharded(self.parameters, self.group)
        else:
            self.optimizer = Replicated(optimizer, self.parameters, self.gradient, self.group)

    def check_fast_path(self, samples: Sequence[Sequence[Document]]) -> None:
        """Drop the fast path unless it agrees with the plain one on one of `samples`.

        A fault shows on every sample. Rounding is unlucky on a few.
        """
        if self.path is self.plain:
            return
        # B starts at zero, which would leave half of the backward pass unchecked.
        ups = [p.data for name, p in self.parameters.items() if "lora_B" in name and not p.any()]
        generator = torch.Generator(self.model.device).manual_seed(0)
        for up in ups:
            up.normal_(std=1e-3, generator=generator)
        try:
            if not any(map(self._agrees, samples)):
                off = f"gradients {self.fast_path_error:.0%} off"
                self._fall_back(f"The fast path failed its check ({off})")
        except Exception as error:
            logger.debug("The fast path's check raised", exc_info=True)
            if is_out_of_memory(error):  # The plain path is the one that needs more.
                self.note(
                    "There is too little memory to check the fast path against the plain one."
                )
            else:
                self._fall_back(f"The fast path failed its check ({error!r})")
        finally:
            for up in ups:
                up.zero_()

    def _agrees(self, sample: Sequence[Document]) -> bool:
        self.gradient.zero_()
        expected_loss = self.plain(sample, 1.0, 0).item()
        expected = self.gradient.clone()
        self.gradient.zero_()
        loss = self.path(sample, 1.0, 1).item()
        error = (torch.dist(self.gradient, expected) / expected.norm()).item()
        self.fast_path_error = round(error, 4) if math.isfinite(error) else 1.0
        close = abs(loss - expected_loss) <= MOST_LOSS_ERROR * expected_loss
        return close and error <= MOST_GRADIENT_ERROR

    def _fall_back(self, reason: str) -> None:
        self.path = self.plain
        self.memory_plan = MemoryPlan(
            self.memory_plan.pass_tokens, self.model.config.num_hidden_layers
        )
        self.note(f"{reason}, so this run uses plain transformers and PEFT, which is slower.")

    def step(
        self,
        documents: Sequence[Document],
        rate: float,
        meanwhile: Callable[[], None] | None = None,
    ) -> float:
        """Train on `documents`. Gives their mean loss, or NaN if the step was not applied.

        `meanwhile` is the host's work for the time in which a GPU is still computing.
        """
        with self.group.collective("step", documents, rate):
            # Zero times a gradient that is not finite is NaN, so every process skips the step.
            own = self.backward(documents) + 0 * self.gradient.sum()
            if meanwhile:
                meanwhile()
            loss = sum(self.group.gather(own.item()))
            if math.isfinite(loss):
                self.optimizer.step(rate)
        return loss if math.isfinite(loss) else math.nan

    def backward(self, documents: Sequence[Document]) -> Tensor:
        """This process's part of the mean loss. Leaves its gradient in the parameters."""
        scale = 1 / sum(document.target_count for document in documents)
        own = self.group.share(documents)
        while True:
            self.gradient.zero_()
            try:
                return self._sum(own, scale) * scale
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds on to the activations.
            self._shrink(max(len(document.tokens) for document in own))

    def loss(self, documents: Sequence[Document]) -> float:
        """The mean loss, with no training."""
        return self._sum(documents, None).item() / sum(d.target_count for d in documents)

    def _sum(self, documents: Sequence[Document], scale: float | None) -> Tensor:
        total = self.gradient.new_zeros(())
        for batch in passes(documents, self.memory_plan.pass_tokens):
            total += self.path(batch, scale, self.memory_plan.checkpointed)
        return total

    def _shrink(self, longest: int) -> None:
        release_memory()
        memory_plan = self.memory_plan.smaller(longest, self.model.config.num_hidden_layers)
        if memory_plan is None:
            raise DeadEndError(
                f"Out of memory with one document of {longest} tokens. Free some memory, or "
                "lower training.max_seq_length or training.lora_r."
            )
        self.memory_plan = memory_plan
        self.note(
            f"Memory ran out. Going on with {memory_plan.pass_tokens} tokens a pass and "
            f"{memory_plan.checkpointed} checkpointed layers."
        )

    def state_dict(self) -> dict[str, Any]:
        """No step draws a random number, so there is no generator to keep."""
        with self.group.collective("state_dict"):
            return {
                "parameters": {name: weight.data for name, weight in self.parameters.items()},
                "optimizer": self.optimizer.state_dict(),
            }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        with self.group.collective("load_state_dict", state):
            for name, weight in self.parameters.items():
                weight.data.copy_(state["parameters"][name])
            self.optimizer.load_state_dict(state["optimizer"])
