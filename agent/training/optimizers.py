"""From the gradient to the new adapter: clipping, the LoRA's optimizer, and AdamW for the tags."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch.nn import Parameter

from agent.config import OptimizerName
from agent.model.base import AdamW8bit
from agent.training.distributed.group import ProcessGroup

MAX_GRAD_NORM = 1.0
WEIGHT_DECAY = 0.01
BETAS = (0.9, 0.99)
STATE_BYTES: dict[OptimizerName, int] = {"adamw": 8, "adamw8bit": 2, "muon": 4}
"""What each keeps for one parameter."""

adamw = partial(torch.optim.AdamW, betas=BETAS, fused=True)
_MAKERS: dict[OptimizerName, Callable[..., torch.optim.Optimizer]] = {
    "adamw": adamw,
    "adamw8bit": partial(AdamW8bit, betas=BETAS),
    # Scaled so that a learning rate means about what it does to AdamW.
    "muon": partial(torch.optim.Muon, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
}


def parameter_groups(parameters: Mapping[str, Parameter]) -> list[dict[str, Any]]:
    lora = [weight for name, weight in parameters.items() if "lora_" in name]
    rows = [weight for name, weight in parameters.items() if "lora_" not in name]
    # The tags' rows are whole embeddings: decay would pull them to zero, not to the base.
    return [{"params": lora, "weight_decay": WEIGHT_DECAY}, {"params": rows, "weight_decay": 0.0}]


class Replicated:
    """Each process sums the group's gradients, and takes the same step."""

    def __init__(
        self,
        name: OptimizerName,
        parameters: Mapping[str, Parameter],
        gradient: torch.Tensor,
        group: ProcessGroup,
    ) -> None:
        lora, rows = parameter_groups(parameters)
        self._optimizers = [_MAKERS[name](**lora), adamw(**rows)]
        self._gradient, self._group = gradient, group

    def step(self, rate: float) -> None:
        self._group.all_reduce(self._gradient)
        if (length := torch.linalg.vector_norm(self._gradient).item()) > MAX_GRAD_NORM:
            self._gradient.mul_(MAX_GRAD_NORM / length)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()

    def state_dict(self) -> list[Any]:
        return [optimizer.state_dict() for optimizer in self._optimizers]

    def load_state_dict(self, state: list[Any]) -> None:
        for optimizer, stored in zip(self._optimizers, state, strict=True):
            optimizer.load_state_dict(stored)
